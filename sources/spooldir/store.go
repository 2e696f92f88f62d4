package spooldir

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/pace"
)

// load takes up the files that the cursor knows.
func (s *source) load() error {
	records, _, err := s.cursor.Load()
	for _, r := range records {
		if !s.env.ExactlyOnce {
			r.Extent, r.Cuts = extent{}, nil
		}
		s.files[string(r.Path)] = fileFrom(r)
		s.unsynced[filepath.Dir(s.folder.fullPath(string(r.Path)))] = true // a killed run may have finished it
	}
	return err
}

// reopenCursor takes the claim that the source has stopped off the disk, before more is emitted. If
// it can't, a crash would leave that claim standing, so it must not be relied on now.
func (s *source) reopenCursor() {
	if (len(s.files) > 0 || s.env.ExactlyOnce) && s.save(false) != nil {
		for _, f := range s.files {
			f.stream.inherited = true
		}
	}
}

// save writes the cursor. stopping says that nothing more will be emitted.
func (s *source) save(stopping bool) error {
	began := time.Now()
	s.syncFinished()
	err := s.cursor.Save(s.records(stopping))
	s.unsaved, s.nextSaveAt = err != nil, pace.Next(time.Since(began), 0)
	return err
}

// syncFinished makes renames and deletions durable before the cursor forgets their files. Where
// that fails, the worst that a power cut can do is to bring a file back, to be sent again.
func (s *source) syncFinished() {
	for dir := range s.unsynced {
		if err := durable.SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.env.Log.Debug("could not sync a folder", "folder", dir, "error", err)
		}
	}
	clear(s.unsynced)
}

func (s *source) records(stopping bool) []record {
	var records []record
	for _, f := range s.files {
		st := f.current()
		if st.name == "" {
			continue
		}
		at := st.committed
		records = append(records, record{
			Path: cursor.Path(f.path), Stream: st.name, ID: st.id, FolderID: st.folderID, Stamp: st.stamp,
			Offset: at.Offset, Sum: at.Sum, TextState: cursor.StateAt(at),
			DiskBytes: st.committedBytes, FormerPath: cursor.Path(f.formerPath), Extent: st.extent, Cuts: st.cuts,
			Delivered: st.inFlight == 0 && (f.phase == shipped || f.phase == kept),
			Drained:   st.inFlight == 0 && stopping && !st.inherited,
		})
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.Path, b.Path) })
	return records
}

func fileFrom(r record) *file {
	at := r.Position(r.Offset, r.Sum)
	f := &file{path: string(r.Path), formerPath: string(r.FormerPath), stream: &stream{
		name: r.Stream, id: r.ID, folderID: r.FolderID, stamp: r.Stamp, inherited: !r.Drained,
		sent: at, committed: at, sentBytes: r.DiskBytes, committedBytes: r.DiskBytes, extent: r.Extent, cuts: r.Cuts,
	}}
	if r.Delivered {
		f.phase, f.looked = shipped, r.Stamp
	}
	return f
}
