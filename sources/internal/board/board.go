// Package board is where a source's loop posts its progress in each file, for others to read without waiting for it.
package board

import (
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/internal/optional"
)

// The values of optional.FileProgress.State.
const (
	Rotated  = "rotated"
	Deleted  = "deleted"
	Moved    = "moved"
	Gone     = "gone"
	Finished = "finished"
)

// So many of the latest retired files stay on a board: of those that lost bytes, and of the others.
const (
	maxLossy    = 1000
	maxFinished = 100
)

// Board has one writer and any number of readers. The zero Board is empty.
type Board struct {
	// retiring waits for the next Post, so that no file is seen twice. It is the writer's alone.
	retiring retired

	mu      sync.Mutex
	present []optional.FileProgress
	retired retired
}

type retired struct{ lossy, finished []optional.FileProgress }

func (r *retired) add(row optional.FileProgress) {
	if row.Lost > 0 {
		r.lossy = append(r.lossy[max(0, len(r.lossy)+1-maxLossy):], row)
	} else {
		r.finished = append(r.finished[max(0, len(r.finished)+1-maxFinished):], row)
	}
}

// Post replaces the present files with those that list appends to an empty slice. list must not wait.
func (b *Board) Post(list func(rows []optional.FileProgress) []optional.FileProgress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.present = list(b.present[:0]); len(b.present) < cap(b.present)/4 {
		b.present = append([]optional.FileProgress(nil), b.present...)
	}
	for _, row := range slices.Concat(b.retiring.lossy, b.retiring.finished) {
		b.retired.add(row)
	}
	b.retiring = retired{}
}

// Update replaces one row of the last Post, and returns what that was.
func (b *Board) Update(index int, row optional.FileProgress) (was optional.FileProgress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, b.present[index] = b.present[index], row
	return was
}

// Retire keeps a file on the board that the next Post will leave out.
func (b *Board) Retire(row optional.FileProgress) { b.retiring.add(row) }

// Files returns a copy of all rows by path and, under one path, the earlier content first.
func (b *Board) Files() []optional.FileProgress {
	b.mu.Lock()
	rows := slices.Concat(b.retired.lossy, b.retired.finished, b.present)
	b.mu.Unlock()
	slices.SortStableFunc(rows, func(x, y optional.FileProgress) int { return strings.Compare(x.Path, y.Path) })
	return rows
}
