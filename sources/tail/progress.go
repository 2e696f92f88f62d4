package tail

import (
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/sources/internal/board"
)

func (s *source) Files() []optional.FileProgress { return s.board.Files() }

// showProgress posts every stream but for copies, and the files that have none: empty and unreadable ones.
func (s *source) showProgress() {
	var done, total int64
	s.board.Post(func(rows []optional.FileProgress) []optional.FileProgress {
		for _, st := range s.streams {
			if st.row = 0; st.original == nil {
				rows = append(rows, s.progressOf(st))
				st.row = len(rows)
			}
		}
		for _, f := range s.files {
			if f.stream == nil && !s.isHistory(f) && !s.isPinned(f) {
				rows = append(rows, optional.FileProgress{Path: f.shownPath(), Written: f.seen.Size})
			}
		}
		for _, row := range rows {
			done, total = done+row.Acknowledged, total+row.Written-row.Lost
		}
		return rows
	})
	s.env.Status.SetProgress(done, total)
}

func (s *source) showStream(st *stream) {
	if st.row == 0 {
		return
	}
	row := s.progressOf(st)
	was := s.board.Update(st.row-1, row)
	done, total := s.env.Status.Progress()
	s.env.Status.SetProgress(done+row.Acknowledged-was.Acknowledged, total+row.Written-row.Lost-was.Written+was.Lost)
}

// retire keeps a dropped stream on show if it lost bytes.
func (s *source) retire(st *stream) {
	if row := s.progressOf(st); st.original == nil && row.Lost > 0 {
		s.board.Retire(row)
	}
	st.row = 0
}

func (s *source) progressOf(st *stream) optional.FileProgress {
	kept := max(st.end, st.readTo)
	row := optional.FileProgress{
		Path: st.former.location, Written: max(kept, st.lostTo), Read: st.readTo, Acknowledged: st.committed.Offset,
		Lost: max(0, st.lostTo-kept),
	}
	f := st.file
	if f == nil {
		row.State = board.Gone
		return row
	}
	if row.Path = f.shownPath(); f.seen.Deleted {
		row.State = board.Deleted
	} else if s.isPinned(f) {
		row.State = board.Moved
	} else if !f.matched || f.path != st.path {
		row.State = board.Rotated
	}
	return row
}

// shownPath is the file's present name: as a glob has it, if one does.
func (f *file) shownPath() string {
	if f.matched {
		return f.path
	}
	return f.location
}
