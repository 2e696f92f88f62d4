package pipelines

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// DataDirOf returns the data directory that pipeline files name, whatever else is wrong with them: they may be
// half edited, or need secrets that only the agent has. If it can't tell, dir is empty and the report says why.
func DataDirOf(paths []string) (dir, report string) {
	const name = "data_dir"
	problems := &hclconfig.Problems{}
	body, firstFile := hclconfig.Salvage(paths, name, problems)
	if problems.Errors() > 0 {
		return "", problems.String()
	}
	dir, err := hclconfig.Resolve(defaultDataDir, firstFile)
	if err != nil {
		problems.Errorf(hcl.Range{Filename: firstFile}, "%v", err)
	}
	top := topSettings{DataDir: component.Path(dir)}
	hclconfig.NewScope(body.Blocks, nil, problems).Decode(&hclsyntax.Block{Body: &hclsyntax.Body{Attributes: body.Attributes}}, &top)
	if problems.Errors() > 0 {
		return "", problems.String()
	}
	return string(top.DataDir), ""
}
