// Package mangle damages copies of real files for the fuzz tests of recovery.
package mangle

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

const (
	maxEdits  = 4
	headBytes = 6 // of an edit: file, kind, place (3), length
	hangAfter = time.Minute
)

// The kinds of edit. Most runs should keep a file's layout, so all further values overwrite too.
const (
	overwrite = iota
	insert
	cutOut
	truncate
	zero
	remove
	mixUp
	kinds = 12
)

// File is a path below a folder, and its content.
type File struct {
	Path string
	Data []byte
}

// Files are what the product has written to a folder.
type Files []File

// Read returns the regular files below dir, by name.
func Read(t testing.TB, dir string) (files Files) {
	t.Helper()
	tree := os.DirFS(dir)
	must(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = fs.ReadFile(tree, path)
			files = append(files, File{path, data})
		}
		return err
	}))
	return files
}

// Seed adds scripts for a target that takes (script []byte, reseal bool): none, and for each file one
// that overwrites it and one of another kind.
func (files Files) Seed(f *testing.F) {
	f.Add([]byte{}, false)
	for i, file := range files {
		middle := len(file.Data) / 2
		edit := func(kind int) []byte {
			return []byte{byte(i), byte(kind), byte(middle >> 16), byte(middle >> 8), byte(middle), 1, '7'}
		}
		f.Add(edit(overwrite), true)
		f.Add(edit(1+i%mixUp), false)
	}
}

// Edit returns the files after the edits in script, which may be any bytes. With reseal, the changed
// files get true checksums again, so that the parsers behind those are reached.
func (files Files) Edit(script []byte, reseal bool) Files {
	edited := slices.Clone(files)
	for n := 0; n < maxEdits && len(script) >= headBytes; n++ {
		i := int(script[0]) % len(files)
		data := bytes.Clone(edited[i].Data)
		kind, at, length := script[1]%kinds, place(data, int(binary.BigEndian.Uint32(script[1:])&0xffffff)), int(script[5])
		text := script[headBytes:min(headBytes+length%32, len(script))]
		script = script[headBytes+len(text):]
		switch end := min(at+length, len(data)); kind {
		case insert:
			data = slices.Insert(data, at, text...)
		case cutOut:
			data = slices.Delete(data, at, end)
		case truncate:
			data = data[:at]
		case zero:
			clear(data[at:end])
		case remove:
			edited[i].Path = ""
		case mixUp:
			if reseal { // another file's checksum holds as well
				data = bytes.Clone(files[length%len(files)].Data)
			}
		default:
			copy(data[at:], text)
		}
		if reseal {
			data = sealLike(files[i].Data, data)
		}
		edited[i].Data = data
	}
	return slices.DeleteFunc(edited, func(f File) bool { return f.Path == "" })
}

// place turns a number into a place in data. It passes over blocks of zeros, of which a database mostly consists.
func place(data []byte, number int) int {
	const blockBytes = 128
	var used []int
	for at := 0; at <= len(data); at += blockBytes {
		if block := data[at:min(at+blockBytes, len(data))]; bytes.Count(block, []byte{0}) < blockBytes {
			used = append(used, at)
		}
	}
	number %= (len(used)-1)*blockBytes + len(data)%blockBytes + 1 // the last block is short, or empty
	return used[number/blockBytes] + number%blockBytes
}

// Intact reports whether edited has the file at path as it was.
func (files Files) Intact(edited Files, path string) bool {
	named := func(f File) bool { return f.Path == path }
	i := slices.IndexFunc(edited, named)
	return i >= 0 && bytes.Equal(edited[i].Data, files[slices.IndexFunc(files, named)].Data)
}

// Write puts the files below dir.
func (files Files) Write(t testing.TB, dir string) {
	t.Helper()
	for _, file := range files {
		path := filepath.Join(dir, file.Path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, file.Data, 0o600))
	}
}

// TempDir is the test's, but in memory where the system offers that, so that an fsync costs nothing.
func TempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "millrace-fuzz-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

// Watch makes a test that hangs crash, which is what the fuzzer notices.
func Watch(t testing.TB) {
	timer := time.AfterFunc(hangAfter, func() { panic(t.Name() + " hangs") })
	t.Cleanup(func() { timer.Stop() })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
