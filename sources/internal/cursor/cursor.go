// Package cursor keeps a source's places in its input: one file, replaced whole at each save.
//
// The file is a heading with the source's type, a version and a checksum, and then one record in
// JSON on each line.
package cursor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
)

// Saving is the activity under which a failing save is shown.
const Saving = "saving the cursor"

var (
	errNewer   = errors.New("it was written by a newer release")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Record is a line of a cursor.
type Record interface {
	// Valid reports whether a record that was read makes sense.
	Valid() bool
	// Place returns the record's stream, if it has one, and the offset at which that would be resumed.
	Place() (stream string, offset int64)
}

// File is one source's cursor. One goroutine uses it at a time.
type File[R Record] struct {
	Env     component.Env
	Type    string
	Version int

	hasDir bool
}

func (f *File[R]) path() string { return filepath.Join(f.Env.StateDir, "cursor") }

// Load returns the saved records, and whether a cursor was ever saved. A damaged one is set aside
// and gives no records.
func (f *File[R]) Load() (records []R, existed bool, err error) {
	// Temporary files only waste space, and a fault of the folder shows when saving.
	_ = durable.RemoveTemporaries(f.Env.StateDir)
	data, err := os.ReadFile(f.path())
	if disk.IsGone(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, true, fmt.Errorf("reading the cursor: %w", err)
	}
	records, err = f.decode(data)
	if errors.Is(err, errNewer) {
		return nil, true, fmt.Errorf("reading the cursor %s: %w", f.path(), err)
	} else if err != nil {
		f.setAside(err)
	}
	return records, true, nil
}

func (f *File[R]) setAside(damage error) {
	aside := f.path() + time.Now().UTC().Format(".damaged-20060102T150405.000000Z")
	log := f.Env.Log.With("cursor", f.path(), "damage", damage)
	f.Env.Status.Count("damaged_cursor_files", 1)
	if err := os.Rename(f.path(), aside); err != nil {
		log.Warn("the cursor is damaged and could not be set aside; files are read from their start, so lines may repeat", "error", err)
		return
	}
	log.Warn("the cursor is damaged and was set aside; files are read from their start, so lines may repeat", "kept_as", aside)
}

// Save replaces the cursor durably, and tells the channels that deliver exactly once. After an error,
// which it shows, the one before still stands.
func (f *File[R]) Save(records []R) error {
	data, err := f.encode(records)
	if err == nil && !f.hasDir {
		err = durable.MkdirAll(f.Env.StateDir)
	}
	if err == nil {
		err = durable.WriteFile(f.path(), data)
	}
	f.hasDir = err == nil
	if f.Env.Status.Report(Saving, err); err == nil && f.Env.ExactlyOnce {
		f.Env.Saved(resumption(records))
	}
	return err
}

// resumption takes a stream named "NAME@PART" for a part of the record's NAME.
func resumption[R Record](records []R) component.Resumption {
	offsets := make(map[string]int64, len(records))
	for _, r := range records {
		stream, offset := r.Place()
		offsets[stream] = offset
	}
	return func(stream string) (int64, bool) {
		name, _, _ := strings.Cut(stream, "@")
		offset, known := offsets[name]
		return offset, known
	}
}

func (f *File[R]) encode(records []R) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	for i := range records {
		if err := encoder.Encode(&records[i]); err != nil {
			return nil, err
		}
	}
	return append([]byte(f.heading(f.Version, body.Bytes())+"\n"), body.Bytes()...), nil
}

func (f *File[R]) versionFormat() string { return "millrace " + f.Type + " cursor %d" }

func (f *File[R]) heading(version int, body []byte) string {
	return fmt.Sprintf(f.versionFormat()+" crc32c %08x", version, crc32.Checksum(body, castagnoli))
}

// decode fails with errNewer, or else for damage.
func (f *File[R]) decode(data []byte) ([]R, error) {
	first, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(first), f.versionFormat(), &version); err != nil {
		return nil, fmt.Errorf("its %d bytes don't begin with a cursor's heading", len(data))
	}
	if version > f.Version {
		return nil, fmt.Errorf("%w: version %d, where this release reads %d", errNewer, version, f.Version)
	}
	if version < 1 || string(first) != f.heading(version, body) {
		return nil, errors.New("its checksum doesn't match")
	}
	var records []R
	for line := range bytes.Lines(body) {
		var r R
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("record %d: %w", len(records)+1, err)
		}
		if !r.Valid() {
			return nil, fmt.Errorf("record %d has no valid path, stream or offset", len(records)+1)
		}
		records = append(records, r)
	}
	return records, nil
}
