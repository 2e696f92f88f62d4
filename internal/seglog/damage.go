package seglog

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/internal/durable"
)

// damagedDir is the folder, in a log's directory, that gets a copy of all damaged bytes.
const damagedDir = "damaged"

// Damage is a run of bytes that holds no whole entry where one should be.
type Damage struct {
	Path          string
	Offset, Bytes int64
	// Torn marks the end of a write that was never fsynced, so that nobody had been promised it.
	// Open cuts it off.
	Torn bool
	// Entries counts the fsynced entries that are lost, from FirstIndex on. It is zero when only a
	// length prefix was hit.
	FirstIndex, Entries uint64
	// SavedAs is the copy of the bytes. It is empty if there are none, under Inspect, or if the copy
	// failed for the reason in SaveError.
	SavedAs   string
	SaveError error
}

// String says in one line what is damaged and what that costs.
func (d Damage) String() string {
	cost := "no entry is lost"
	switch {
	case d.Torn:
		cost = "an unfinished write, never acknowledged"
	case d.Entries == 1:
		cost = fmt.Sprintf("entry %d is lost", d.FirstIndex)
	case d.Entries > 1:
		cost = fmt.Sprintf("entries %d to %d are lost", d.FirstIndex, d.FirstIndex+d.Entries-1)
	}
	text := fmt.Sprintf("%s: %d bytes at offset %d: %s", d.Path, d.Bytes, d.Offset, cost)
	switch {
	case d.SaveError != nil:
		text += fmt.Sprintf("; no copy could be kept: %v", d.SaveError)
	case d.SavedAs != "":
		text += "; a copy is in " + d.SavedAs
	}
	return text
}

type damagePlace struct {
	path   string
	offset int64
}

// report sets damaged bytes aside and tells the owner, unless that was done for this place.
func (l *Log) report(d Damage) {
	if !d.Torn { // a torn tail is cut, and its place used again
		place := damagePlace{d.Path, d.Offset}
		l.mu.Lock()
		known := l.reported[place]
		l.reported[place] = true
		l.mu.Unlock()
		if known {
			return
		}
	}
	if d.Bytes > 0 && !l.readOnly {
		d.SavedAs, d.SaveError = l.setAside(d)
	}
	if l.options.OnDamage != nil {
		l.options.OnDamage(d)
	}
}

func (l *Log) setAside(d Damage) (string, error) {
	source, err := os.Open(d.Path)
	if err != nil {
		return "", err
	}
	damaged, err := io.ReadAll(io.NewSectionReader(source, d.Offset, d.Bytes))
	dir := filepath.Join(l.dir, damagedDir)
	if err := errors.Join(err, source.Close(), durable.MkdirAll(dir)); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%d-%08x", filepath.Base(d.Path), d.Offset, crc32.Checksum(damaged, castagnoli))
	path := filepath.Join(dir, name)
	if err := durable.WriteFile(path, damaged); err != nil {
		return "", err
	}
	return path, nil
}

// gapBefore describes what lies between the place where an entry was expected and f, the next
// whole one. ok is false if f is that entry, unharmed.
func gapBefore(f frame, path string, expected Position) (d Damage, ok bool) {
	d = Damage{
		Path: path, Offset: expected.Offset, Bytes: f.start - expected.Offset,
		FirstIndex: expected.Index, Entries: f.index - expected.Index,
	}
	if f.badPrefix {
		d.Bytes = f.end - int64(headerBytes+len(f.data)) - expected.Offset
	}
	return d, d.Bytes > 0 || d.Entries > 0
}
