package hclconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/rivo/uniseg"
)

// maxShownProblems keeps a file that is not HCL at all from flooding the terminal.
const maxShownProblems = 100

// Problems collects everything that is wrong with a set of files.
type Problems struct {
	diagnostics hcl.Diagnostics
	sources     map[string][]byte
}

// Errorf adds an error. A zero range means no place in particular.
func (p *Problems) Errorf(at hcl.Range, format string, args ...any) {
	p.add(&hcl.Diagnostic{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...), Subject: &at})
}

// Warnf adds a warning.
func (p *Problems) Warnf(at hcl.Range, format string, args ...any) {
	p.add(&hcl.Diagnostic{Severity: hcl.DiagWarning, Summary: fmt.Sprintf(format, args...), Subject: &at})
}

// Unknown adds an error for a name that is none of the known ones of its kind.
func (p *Problems) Unknown(at hcl.Range, kind, name string, known []string) {
	p.Errorf(at, "unknown %s %q%s", kind, name, suggest(name, known))
}

func (p *Problems) add(diagnostics ...*hcl.Diagnostic) {
	for _, d := range diagnostics {
		d.Subject = cmp.Or(d.Subject, &hcl.Range{})
		p.diagnostics = append(p.diagnostics, d)
	}
}

func (p *Problems) source(at hcl.Range) []byte { return at.SliceBytes(p.sources[at.Filename]) }

// Errors counts the problems that keep a pipeline from running.
func (p *Problems) Errors() int { return len(p.diagnostics.Errs()) }

// String lists the problems in the order of the files, each with its line underlined unless that may hold a secret.
func (p *Problems) String() string {
	sorted := slices.SortedStableFunc(slices.Values(p.diagnostics), func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), a.Subject.Start.Byte-b.Subject.Start.Byte)
	})
	var out strings.Builder
	hidden := map[string]secrets{}
	for _, d := range sorted[:min(len(sorted), maxShownProblems)] {
		file := d.Subject.Filename
		if _, known := hidden[file]; !known {
			hidden[file] = findSecrets(p.sources[file])
		}
		p.print(&out, d, hidden[file])
	}
	if len(sorted) > maxShownProblems {
		fmt.Fprintf(&out, "and %d more\n", len(sorted)-maxShownProblems)
	}
	return out.String()
}

func (p *Problems) print(out *strings.Builder, d *hcl.Diagnostic, hidden secrets) {
	at := *d.Subject
	switch {
	case at.Start.Line > 0:
		fmt.Fprintf(out, "%s: ", Place(at))
	case at.Filename != "":
		fmt.Fprintf(out, "%s: ", at.Filename)
	}
	severity := map[hcl.DiagnosticSeverity]string{hcl.DiagError: "error", hcl.DiagWarning: "warning"}[d.Severity]
	fmt.Fprintf(out, "%s: %s", severity, hidden.hideIn(d.Summary, at))
	if d.Detail != "" {
		fmt.Fprintf(out, ": %s", strings.Join(strings.Fields(hidden.hideIn(d.Detail, at)), " "))
	}
	out.WriteByte('\n')
	if source := p.sources[at.Filename]; at.Start.Line > 0 && at.Start.Byte < len(source) && !hidden.onLine(at.Start.Line) {
		underline(out, source, at)
	}
}

func underline(out *strings.Builder, source []byte, at hcl.Range) {
	lineStart := bytes.LastIndexByte(source[:at.Start.Byte], '\n') + 1
	rest, _, _ := bytes.Cut(source[at.Start.Byte:], []byte("\n"))
	plain := strings.NewReplacer("\t", " ", "\r", "", "\ufeff", "").Replace
	before := plain(string(source[lineStart:at.Start.Byte]))
	marked := plain(string(rest[:min(len(rest), at.End.Byte-at.Start.Byte)]))
	fmt.Fprintf(out, "%5d | %s%s\n      | %s%s\n", at.Start.Line, before, plain(string(rest)),
		strings.Repeat(" ", uniseg.StringWidth(before)), strings.Repeat("^", max(1, uniseg.StringWidth(marked))))
}

// Place returns where a range starts, as editors read it.
func Place(at hcl.Range) string {
	return fmt.Sprintf("%s:%d:%d", at.Filename, at.Start.Line, at.Start.Column)
}

// suggest returns the end of a message: the known name that was probably meant, or all of a few.
func suggest(name string, known []string) string {
	const maxListed = 16
	if meant, ok := nearest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	if len(known) == 0 || len(known) > maxListed {
		return ""
	}
	return "; use one of: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}

// nearest returns the known name that name could be a misspelling of.
func nearest(name string, known []string) (string, bool) {
	if len(known) == 0 {
		return "", false
	}
	distance := func(other string) int {
		return levenshtein.Distance(strings.ToLower(name), strings.ToLower(other), nil)
	}
	best := slices.MinFunc(known, func(a, b string) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a, b)) })
	if distance(best) <= max(2, len(name)/3) && distance(best) < len(name) {
		return best, true
	}
	// Other shippers' names often hold ours (spoolDir, inputCharset), and people shorten ours.
	within := slices.DeleteFunc(slices.Clone(known), func(other string) bool {
		name, other := strings.ToLower(name), strings.ToLower(other)
		return !strings.Contains(name, other) && (len(name) < 4 || !strings.HasPrefix(other, name))
	})
	if len(within) == 0 {
		return "", false
	}
	return slices.MaxFunc(within, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }), true
}
