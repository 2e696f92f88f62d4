// Package backlog keeps events on disk while their topic is refused, so that the channel can move on.
// docs/formats/kafka-sink.md describes the files.
//
// A transaction's changes carry its tag in the files' names, and the tag is committed with it. So
// after a crash, Resolve can keep or undo them as a whole.
package backlog

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	formatVersion = 1
	crcBytes      = 4
	// blockBytes is the least that a file takes on disk, so a limit in bytes bounds their number too.
	blockBytes = 4096

	added   = "added-"
	sent    = "sent-"
	damaged = "damaged"
)

// ErrDamaged means that a file's events are lost.
var ErrDamaged = errors.New("its checksum does not match")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Dir holds a folder for each topic. It may not exist yet.
type Dir string

// File is one batch of a topic's events.
type File struct {
	Topic string
	// Serial orders the files of a topic.
	Serial uint64
	// Bytes is what it takes on disk.
	Bytes int64

	dir  Dir
	id   string // random
	mark string // what a transaction has done to it, and that one's tag
}

// Name is the same for as long as the file exists, and no other file ever has it.
func (f File) Name() string { return fmt.Sprintf("%016d-%s", f.Serial, f.id) }

// Path returns where the file is.
func (f File) Path() string {
	return filepath.Join(string(f.dir), f.Topic, strings.TrimSuffix(f.Name()+"."+f.mark, "."))
}

// Pending reports whether the transaction that added the file is still open.
func (f File) Pending() bool { return f.mark != "" }

// List returns all files, oldest first. It changes nothing.
func (d Dir) List() ([]File, error) {
	var files []File
	err := filepath.WalkDir(string(d), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if f, ours := d.parse(path); ours {
				var info fs.FileInfo
				if info, err = entry.Info(); err == nil {
					f.Bytes = onDisk(info.Size())
					files = append(files, f)
				}
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // not made yet, or just sent
			return nil
		}
		return err
	})
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Serial, b.Serial) })
	return files, err
}

func (d Dir) parse(path string) (f File, ours bool) {
	name, mark, _ := strings.Cut(filepath.Base(path), ".")
	number, id, _ := strings.Cut(name, "-")
	serial, err := strconv.ParseUint(number, 10, 64)
	f = File{Topic: filepath.Base(filepath.Dir(path)), Serial: serial, dir: d, id: id, mark: mark}
	return f, err == nil && f.Path() == path && (mark == "" || strings.HasPrefix(mark, added) || strings.HasPrefix(mark, sent))
}

func onDisk(bytes int64) int64 { return (bytes + blockBytes - 1) / blockBytes * blockBytes }

// Add stores a batch durably. With a transaction's tag, it is pending.
func (d Dir) Add(topic string, serial uint64, tag string, b *event.Batch) (File, error) {
	data, err := b.AppendBinary([]byte{formatVersion})
	if err != nil {
		return File{}, err
	}
	data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	f := File{Topic: topic, Serial: serial, Bytes: onDisk(int64(len(data))), dir: d, id: rand.Text()}
	if tag != "" {
		f.mark = added + tag
	}
	if err := durable.MkdirAll(filepath.Dir(f.Path())); err != nil {
		return File{}, err
	}
	return f, durable.WriteFile(f.Path(), data)
}

// Read returns the events. A damaged file is set aside.
func (f File) Read() (*event.Batch, error) {
	data, err := os.ReadFile(f.Path())
	if err != nil {
		return nil, err
	}
	end := len(data) - crcBytes
	if end < 1 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		aside, err := f.rename(damaged)
		return nil, cmp.Or(err, fmt.Errorf("%s: %w", aside.Path(), ErrDamaged))
	}
	if data[0] > formatVersion {
		return nil, fmt.Errorf("%s was written by a newer release: format %d, where this one reads %d", f.Path(), data[0], formatVersion)
	}
	return event.Decode(data[1:end])
}

// Remove deletes a file whose events were sent outside a transaction. A power cut may bring it back.
func (f File) Remove() error { return os.Remove(f.Path()) }

func (f File) rename(mark string) (File, error) {
	renamed := f
	renamed.mark = mark
	return renamed, os.Rename(f.Path(), renamed.Path())
}

// MarkSent durably notes that a transaction holds the events of these files, and returns them as they are now.
func MarkSent(files []File, tag string) ([]File, error) {
	return change(files, func(f File) (File, error) { return f.rename(sent + tag) })
}

// Resolve durably keeps what the transaction with this tag did to the files, and undoes what others did.
// It returns those that are left.
func Resolve(files []File, committedTag string) ([]File, error) {
	return change(files, func(f File) (File, error) {
		switch {
		case f.mark == "":
			return f, nil
		case f.mark == sent+committedTag, strings.HasPrefix(f.mark, added) && f.mark != added+committedTag:
			return File{}, f.Remove()
		}
		return f.rename("")
	})
}

// KeepAll is Resolve for a sink that can't learn what was committed. It may repeat events, and loses none.
func KeepAll(files []File) ([]File, error) {
	return change(files, func(f File) (File, error) {
		if f.mark == "" {
			return f, nil
		}
		return f.rename("")
	})
}

// change applies an action, which returns the zero File for one that it removed, and syncs the folders.
func change(files []File, action func(File) (File, error)) (left []File, err error) {
	folders := map[string]bool{}
	for _, f := range files {
		folders[filepath.Dir(f.Path())] = true
		if f, err = action(f); err != nil {
			return nil, err
		}
		if f != (File{}) {
			left = append(left, f)
		}
	}
	for folder := range folders {
		err = errors.Join(err, durable.SyncDir(folder))
	}
	return left, err
}

// Tidy removes empty folders, and what interrupted writes have left. Nobody may be adding files.
func (d Dir) Tidy() {
	topics, _ := os.ReadDir(string(d)) // List reports what is wrong
	for _, topic := range topics {
		if folder := filepath.Join(string(d), topic.Name()); topic.IsDir() {
			_ = durable.RemoveTemporaries(folder)
			_ = os.Remove(folder) // fails unless it is empty
		}
	}
}
