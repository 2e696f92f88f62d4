// Package hclconfig reads HCL files into typed settings, and collects every problem with its place.
// It knows expressions and values; which blocks make a pipeline is its caller's business.
package hclconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// maxFileBytes bounds a pipeline file, and a file that file() reads.
const maxFileBytes = 4 << 20

// Parse reads files, and the *.hcl files of folders, as one body. It returns nil if any could not be
// read or parsed, since later checks would then report what is merely missing.
func Parse(paths []string, problems *Problems) (body *hclsyntax.Body, firstFile string) {
	body = &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	firstFile = eachFile(paths, problems, func(file string) { merge(body, parseFile(file, problems), problems) })
	if problems.Errors() > 0 {
		return nil, ""
	}
	return body, firstFile
}

// eachFile passes over a file that is named again once read has put it among the problems' sources.
func eachFile(paths []string, problems *Problems, read func(file string)) (firstFile string) {
	problems.sources = map[string][]byte{}
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			problems.Errorf(hcl.Range{Filename: path}, "%v", withoutPath(err))
		}
		for _, file := range files {
			if firstFile == "" {
				firstFile = file
			}
			if _, repeated := problems.sources[file]; !repeated {
				read(file)
			}
		}
	}
	return firstFile
}

func expand(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{filepath.Clean(path)}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".hcl") && name[0] != '.' {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = errors.New("this folder holds no .hcl file")
	}
	return files, err
}

func parseFile(path string, problems *Problems) *hclsyntax.Body {
	source, err := readText(path)
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")) // or a heredoc would keep the CR
	problems.sources[path] = source
	if err != nil {
		problems.Errorf(hcl.Range{Filename: path}, "%v", withoutPath(err))
		return &hclsyntax.Body{}
	}
	file, diagnostics := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	for _, d := range diagnostics {
		explain(d, source)
	}
	problems.add(diagnostics...)
	return file.Body.(*hclsyntax.Body)
}

// explain adds to the syntax errors whose cause the parser's own words leave obscure.
func explain(d *hcl.Diagnostic, source []byte) {
	switch d.Summary {
	case "Invalid character":
		char, _ := utf8.DecodeRune(d.Subject.SliceBytes(source))
		d.Detail += fmt.Sprintf(" It is %#U.", char)
	case "Invalid escape sequence":
		d.Detail += ` Write a backslash as \\.`
	case "Invalid template control keyword":
		d.Detail += " A header is ${event.headers.NAME}, and the text %{ is written %%{."
	}
}

func merge(into, from *hclsyntax.Body, problems *Problems) {
	into.Blocks = append(into.Blocks, from.Blocks...)
	for name, attribute := range from.Attributes {
		if earlier := into.Attributes[name]; earlier != nil {
			problems.Errorf(attribute.NameRange, "%s is already set at %s", name, Place(earlier.NameRange))
			continue
		}
		into.Attributes[name] = attribute
	}
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileBytes:
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	case !utf8.Valid(text):
		line := 1 + slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, fmt.Errorf("the file is not UTF-8 text, from line %d on; save it as UTF-8", line)
	}
	return text, nil
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Resolve returns the absolute form of a path that is written in the file from.
func Resolve(path, from string) (string, error) {
	if strings.Contains(path, "-----BEGIN ") { // refused here, since any later error would quote a key as a path
		return "", errors.New(`this is a PEM file's content; give the file's name, as in "client.key", with no file() around it`)
	}
	if strings.HasPrefix(path, "~/") {
		return "", errors.New(`no shell expands ~ here; write "${env("HOME")}/...", or "./~/..." for a folder of that name`)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from), path)
	}
	return filepath.Abs(path)
}
