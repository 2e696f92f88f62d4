package spooldir

import (
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/sources/internal/board"
)

func (s *source) Files() []optional.FileProgress {
	rows := s.board.Files()
	for i := range rows {
		rows[i].Path = s.folder.fullPath(rows[i].Path)
	}
	return rows
}

func (s *source) showProgress() {
	done, total := s.finishedBytes, s.finishedBytes
	s.board.Post(func(rows []optional.FileProgress) []optional.FileProgress {
		for _, f := range s.files {
			row := f.progress()
			rows, done, total = append(rows, row), done+row.Acknowledged, total+row.Written
		}
		return rows
	})
	s.env.Status.SetProgress(done, total)
}

// progress has the path within the folder.
func (f *file) progress() optional.FileProgress {
	size, st := f.seen.Size, f.current()
	row := optional.FileProgress{Path: f.path, Written: size, Read: min(st.sentBytes, size), Acknowledged: min(st.committedBytes, size)}
	if f.isDelivered() {
		row.Read, row.Acknowledged = size, size
	}
	if f.lingers() {
		row.Path = f.formerPath
	}
	if f.phase == kept {
		row.State = board.Finished
	}
	return row
}
