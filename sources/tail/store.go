package tail

import (
	"path/filepath"
	"time"

	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/disk"
)

const cursorVersion = 2

// record is a line of the cursor, which docs/formats/tail-cursor.md describes. The first has Since
// alone, and each further one a stream, oldest first, or a file that is empty as yet.
type record struct {
	Since int64 `json:"since,omitempty"`

	Stream        string      `json:"stream,omitempty"`
	CopyOf        string      `json:"copy_of,omitempty"`
	Path          cursor.Path `json:"path,omitempty"`
	Family        cursor.Path `json:"family,omitempty"`
	Print         fingerprint `json:"fingerprint,omitzero"`
	End           int64       `json:"end,omitempty"`
	FirstModified int64       `json:"first_modified,omitempty"`
	FirstEnd      int64       `json:"first_end,omitempty"`
	FirstLast     uint32      `json:"first_last,omitempty"`
	Sealed        bool        `json:"sealed,omitempty"`

	Location   cursor.Path   `json:"location,omitempty"`
	File       disk.Info     `json:"file,omitzero"`
	Born       int64         `json:"born,omitempty"`
	Folder     disk.Identity `json:"folder,omitzero"`
	Orphan     bool          `json:"orphan,omitempty"`
	OrphanedAt int64         `json:"orphaned_at,omitempty"`

	Cuts    []cut `json:"cuts,omitempty"`
	ShortAt int64 `json:"short_at,omitempty"`

	Offset int64 `json:"offset,omitempty"`
	cursor.TextState
	// Mark hides TextState's, since version 1 writes it last.
	Mark string `json:"byte_order_mark,omitempty"`
}

func (r record) Valid() bool {
	const maxMarks = 60
	return r.Since != 0 || filepath.IsAbs(string(r.Location)) && (r.Stream == "" ||
		len(r.Print.Marks) <= maxMarks && 0 <= r.Print.Start && r.Print.Start < r.Print.End && r.Print.Start <= r.Offset)
}

func (r record) Place() (string, int64) { return r.Stream, r.Offset }

func (s *source) records() []record {
	records := append([]record{{Since: s.since}}, s.shelved...)
	for _, st := range s.streams {
		at, was := st.committed, st.former
		r := record{
			Stream: st.name, Path: cursor.Path(st.path), Family: cursor.Path(st.family), Print: st.samples,
			End: st.end, FirstModified: st.firstModified, FirstEnd: st.firstEnd, FirstLast: st.firstLast, Sealed: st.sealed,
			Location: cursor.Path(was.location), File: was.info, Born: was.born, Folder: was.folder, Orphan: st.file == nil,
			Offset: at.Offset, TextState: cursor.StateAt(at), Mark: at.Mark, Cuts: st.openCuts(), ShortAt: st.shortAt,
		}
		if r.Orphan {
			r.OrphanedAt = st.orphanedAt.UnixNano()
		}
		if st.original != nil {
			r.CopyOf = st.original.name
		}
		records = append(records, r)
	}
	for _, f := range s.files {
		if f.stream == nil && f.seen.Size == 0 && !s.isHistory(f) && !s.isPinned(f) {
			records = append(records, record{Path: cursor.Path(f.path), Location: cursor.Path(f.location), File: f.seen, Born: f.born})
		}
	}
	return records
}

// load takes up the streams of the last run that the settings still ask for.
func (s *source) load() error {
	records, existed, err := s.cursor.Load()
	if s.firstStart, s.since = !existed, s.now.UnixNano(); existed {
		s.since = 1 // should the cursor be damaged, no rotated file is known to be history
	}
	byName := map[string]*stream{}
	for _, r := range records {
		switch {
		case r.Since != 0:
			s.since = r.Since
		case !s.asksFor(string(r.Path)) && byName[r.CopyOf] == nil:
			if info, err := disk.At(string(r.Location)); err == nil && info.Inode == r.File.Inode {
				s.shelved = append(s.shelved, r)
			}
		case r.Orphan && r.CopyOf != "" && byName[r.CopyOf] == nil: // as in drop
		case r.Stream == "":
			s.restoreFile(r)
		default:
			byName[r.Stream] = s.restore(r, byName[r.CopyOf])
		}
	}
	return err
}

func (s *source) asksFor(path string) bool {
	return s.settings.covers(path) && (!ignores(s.settings.Ignore, path) || familyOf(path) != path)
}

func (s *source) restore(r record, original *stream) *stream {
	st := &stream{
		name: r.Stream, path: string(r.Path), family: string(r.Family), samples: r.Print,
		end: r.End, firstModified: r.FirstModified, firstEnd: r.FirstEnd, firstLast: r.FirstLast, sealed: r.Sealed,
		former: whereabouts{string(r.Location), r.File, r.Born, r.Folder}, original: original, orphanedAt: s.now,
	}
	r.TextState.Mark = r.Mark
	st.skipTo(r.Position(r.Offset, 0))
	for _, c := range r.Cuts {
		if s.env.ExactlyOnce && c.Offset > r.Offset {
			st.cuts = append(st.cuts, &c)
		}
	}
	if s.env.ExactlyOnce {
		st.shortAt = r.ShortAt
	}
	if r.OrphanedAt != 0 {
		st.orphanedAt = time.Unix(0, r.OrphanedAt)
	}
	s.relate(st)
	s.join(st)
	if r.Orphan {
		s.orphans[st], st.measured = true, true // the last run saw it go
		return st
	}
	st.file, st.leftLive = s.restoreFile(r), r.Location == r.Family
	st.file.stream, st.file.checked = st, r.File
	s.enqueue(st)
	return st
}

func (s *source) restoreFile(r record) *file {
	f := &file{sighting: sighting{path: string(r.Path), location: string(r.Location)}, inode: inodeOf(r.File), born: r.Born, seen: r.File}
	s.files[f.inode], s.byLocation[f.location] = f, f
	return f
}
