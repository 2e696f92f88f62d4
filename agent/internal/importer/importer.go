// Package importer turns a Flume configuration, or a Kafka broker's server.properties, into a pipeline file.
package importer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/flume"
	"github.com/millrace/millrace/agent/internal/importer/kafkaserver"
	"github.com/millrace/millrace/agent/internal/lazy"
	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/pipelines"
)

// unsetVariable is the one error that the file can't help: its variables are set where it runs.
var unsetVariable = lazy.Regexp(`is not set; set it, or give a default: env\(`)

// Result is a pipeline file, and what there is to say of it.
type Result struct {
	HCL     []byte
	Remarks []draft.Remark
}

// Problems counts what was not imported. Without any, the file is valid once its environment variables are set.
func (r Result) Problems() (count int) {
	for _, remark := range r.Remarks {
		if remark.Level == draft.Problem {
			count++
		}
	}
	return count
}

// Report writes the warnings and problems, as those of the file at path.
func (r Result) Report(to io.Writer, path string) {
	for _, remark := range r.Remarks {
		place := shown.Line(path)
		if remark.Line > 0 {
			place += ":" + strconv.Itoa(remark.Line)
		}
		if severity := map[draft.Level]string{draft.Warning: "warning", draft.Problem: "error"}[remark.Level]; severity != "" {
			fmt.Fprintf(to, "%s: %s: %s\n", place, severity, remark.Text)
		}
	}
}

// Import tells the two kinds of file by their keys. agent names a Flume agent, and may be "" if there is only one.
func Import(from io.Reader, agent string, components pipelines.Components) (Result, error) {
	d, err := draft.Read(from)
	if err != nil {
		return Result{}, err
	}
	title := "Imported from a Kafka broker's properties."
	switch {
	case flume.Recognizes(d):
		if agent, err = flume.Translate(d, agent); err != nil {
			return Result{}, err
		}
		title = fmt.Sprintf("Imported from the Flume agent %s.", shown.Line(agent))
	case !kafkaserver.Recognizes(d):
		return Result{}, errors.New("it is neither a Flume configuration, with keys such as a1.sources, nor a Kafka broker's, with broker.id, listeners or log.dirs")
	case agent != "":
		return Result{}, errors.New("it holds a Kafka broker's properties, and --name picks a Flume agent")
	default:
		kafkaserver.Translate(d)
	}
	title += " Line numbers are those of the original."
	if err := validate(d.Render(title), components); err != nil {
		return Result{}, err
	}
	return Result{d.Render(title).Text(), d.Remarks()}, nil
}

// validate loads the output, so that the rules on values stay with the components. Each error becomes a problem.
func validate(output *draft.Output, components pipelines.Components) error {
	dir, err := os.MkdirTemp("", "millrace-import-")
	if err != nil {
		return fmt.Errorf("check the result: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "pipeline.hcl")
	if err := os.WriteFile(path, output.Text(), 0o600); err != nil {
		return fmt.Errorf("check the result: %w", err)
	}
	pipeline, report := pipelines.Load([]string{path}, components)
	if pipeline != nil {
		return nil
	}
	errorLine := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(path) + `(?::(\d+):\d+)?: error: (.*)$`)
	found := errorLine.FindAllStringSubmatch(report, -1)
	if found == nil {
		output.Blame(0, "the result is not valid; agent validate tells why")
	}
	for _, match := range found {
		if line, _ := strconv.Atoi(match[1]); !unsetVariable().MatchString(match[2]) { // without a line, 0
			output.Blame(line, strings.ReplaceAll(match[2], dir+string(filepath.Separator), ""))
		}
	}
	return nil
}
