package hclconfig

import (
	"bytes"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/internal/expr"
)

// Salvage is Parse for one top-level attribute. The body has only that, if it is set, and a block of the locals
// that it needs. Errors elsewhere in the files are passed over.
func Salvage(paths []string, name string, problems *Problems) (body *hclsyntax.Body, firstFile string) {
	body = &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	locals := hclsyntax.Attributes{}
	firstFile = eachFile(paths, problems, func(file string) {
		parsed := salvageFile(file, name, problems)
		if attribute := parsed.Attributes[name]; attribute != nil {
			merge(body, &hclsyntax.Body{Attributes: hclsyntax.Attributes{name: attribute}}, problems)
		}
		for _, block := range parsed.Blocks {
			if block.Type == "locals" && block.Body != nil {
				merge(&hclsyntax.Body{Attributes: locals}, block.Body, &Problems{})
			}
		}
	})
	needed := hclsyntax.Attributes{}
	addLocalsOf(body.Attributes[name], locals, needed)
	body.Blocks = hclsyntax.Blocks{{Type: "locals", Body: &hclsyntax.Body{Attributes: needed}}}
	return body, firstFile
}

// salvageFile parses the attribute's line by itself if the file has errors, since the parser may have given up before it.
func salvageFile(path, name string, problems *Problems) *hclsyntax.Body {
	source, err := readText(path)
	source = bytes.ReplaceAll(bytes.TrimPrefix(source, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if problems.sources[path] = source; err != nil {
		problems.Errorf(hcl.Range{Filename: path}, "%v", withoutPath(err))
		return &hclsyntax.Body{}
	}
	file, diagnostics := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	body := file.Body.(*hclsyntax.Body)
	at := regexp.MustCompile(`(?m)^[ \t]*` + name + `[ \t]*=.*\n?`).FindIndex(source)
	if !diagnostics.HasErrors() || at == nil {
		return body
	}
	start := hcl.Pos{Byte: at[0], Line: 1 + bytes.Count(source[:at[0]], []byte("\n")), Column: 1}
	line, diagnostics := hclsyntax.ParseConfig(source[at[0]:at[1]], path, start)
	problems.add(diagnostics...)
	return &hclsyntax.Body{Attributes: line.Body.(*hclsyntax.Body).Attributes, Blocks: body.Blocks}
}

func addLocalsOf(attribute *hclsyntax.Attribute, locals, needed hclsyntax.Attributes) {
	if attribute == nil {
		return
	}
	for _, reference := range attribute.Expr.Variables() {
		if name := expr.StepName(reference, 1); reference.RootName() == "local" && needed[name] == nil && locals[name] != nil {
			needed[name] = locals[name]
			addLocalsOf(locals[name], locals, needed)
		}
	}
}
