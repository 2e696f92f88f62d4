package status

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/optional"
)

type file = optional.FileProgress

// keepFiles keeps the files that any of the paths means.
func keepFiles(status *control.Status, paths []string) {
	if len(paths) == 0 {
		return
	}
	var tests []func(file) bool
	for _, path := range paths {
		tests = append(tests, meantBy(path))
	}
	for source, files := range status.Files {
		files = slices.DeleteFunc(files, func(f file) bool {
			return !slices.ContainsFunc(tests, func(means func(file) bool) bool { return means(f) })
		})
		if status.Files[source] = files; len(files) == 0 {
			delete(status.Files, source)
		}
	}
}

// meantBy takes a path as a part of a file's, and as relative to the working directory. It may also lead to the file
// through links, or be the name that a spooled file got when it was finished.
func meantBy(path string) func(file) bool {
	absolute, err := filepath.Abs(path)
	if err != nil {
		absolute = path
	}
	named, _ := os.Stat(path) // nil if it is only a part
	return func(f file) bool {
		if strings.Contains(f.Path, path) || strings.Contains(f.Path, absolute) || strings.Contains(f.Path, shown.Line(path)) {
			return true
		}
		if named == nil {
			return false
		}
		if isFile(f.Path, named) {
			return true
		}
		suffix, extends := strings.CutPrefix(filepath.Base(path), filepath.Base(f.Path))
		return f.State == "finished" && extends && isFile(f.Path+suffix, named)
	}
}

func isFile(path string, wanted os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, wanted)
}

func (p *page) files() {
	if len(p.Paths) > 0 && len(p.Files) == 0 {
		p.line("")
		p.line("No source knows a file with %s in its path.", strings.Join(p.Paths, " or "))
		p.line("Check its paths, dir, include and ignore. Of the files that are gone, only the latest are remembered.")
	}
	for _, b := range p.Blocks {
		if files := p.Files[b.Name]; b.Kind == "source" && len(files) > 0 {
			p.line("")
			p.filesOf(b.ID(), files)
		}
	}
}

func behind(f file) int64 { return f.Written - f.Lost - f.Acknowledged }

// filesOf puts the files that are furthest behind first. Those that lost bytes come before them, but stay
// on the list for long, and so take only half of a short one.
func (p *page) filesOf(id string, files []file) {
	var sum file
	var lossy, others []file
	var lagging int64
	for _, f := range files {
		sum.Written, sum.Read, sum.Acknowledged, sum.Lost = sum.Written+f.Written, sum.Read+f.Read, sum.Acknowledged+f.Acknowledged, sum.Lost+f.Lost
		if behind(f) > 0 {
			lagging++
		}
		if f.Lost > 0 {
			lossy = append(lossy, f)
		} else {
			others = append(others, f)
		}
	}
	slices.SortStableFunc(lossy, func(a, b file) int { return cmp.Compare(b.Lost, a.Lost) })
	slices.SortStableFunc(others, func(a, b file) int { return cmp.Compare(behind(b), behind(a)) })
	p.line("Files of %s: %s, of which %s behind", id, humanize.Comma(int64(len(files))), humanize.Comma(lagging))
	if !p.All {
		lossy = lossy[:min(len(lossy), max(maxFiles/2, maxFiles-len(others)))]
		others = others[:min(len(others), maxFiles-len(lossy))]
	}
	t := newTable(">WRITTEN", ">READ", ">ACKNOWLEDGED", ">LOST", "FILE")
	add := func(f file, name string) {
		t.add(humanize.Comma(f.Written), humanize.Comma(f.Read), humanize.Comma(f.Acknowledged), humanize.Comma(f.Lost), name)
	}
	for _, f := range slices.Concat(lossy, others) {
		if f.State != "" {
			f.Path += " (" + f.State + ")"
		}
		add(f, f.Path)
	}
	if more := len(files) - len(lossy) - len(others); more > 0 {
		add(sum, "in all, with "+humanize.Comma(int64(more))+" more: name a file, or add --all")
	}
	t.print(p)
}
