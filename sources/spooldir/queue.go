package spooldir

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/sources/internal/disk"
)

// queue holds the files that are due a pass. New files and those that were looked at before take
// turns, so that neither a flood of files nor one that keeps growing holds up the others.
type queue struct {
	order        string
	fresh, again []*file
	againsTurn   bool
}

func (q *queue) add(f *file) {
	f.phase = queued
	if f.looked == (disk.Stamp{}) {
		q.fresh = append(q.fresh, f)
	} else {
		q.again = append(q.again, f)
	}
}

// compare gives the order of the settings. Ties go to the smaller path.
func (q *queue) compare(a, b *file) int {
	age := cmp.Compare(a.seen.Modified, b.seen.Modified)
	switch q.order {
	case youngestFirst:
		age = -age
	case byName:
		age = 0
	}
	return cmp.Or(age, cmp.Compare(a.path, b.path))
}

// addAll adds the files of one scan. The new ones are put in order with those that wait already.
func (q *queue) addAll(files []*file) {
	if len(files) == 0 {
		return
	}
	slices.SortFunc(files, q.compare)
	for _, f := range files {
		q.add(f)
	}
	slices.SortFunc(q.fresh, q.compare)
}

// take returns the next file, or nil.
func (q *queue) take() *file {
	from := &q.fresh
	if q.againsTurn = !q.againsTurn; len(q.fresh) == 0 || q.againsTurn && len(q.again) > 0 {
		from = &q.again
	}
	if len(*from) == 0 {
		return nil
	}
	f := (*from)[0]
	(*from)[0], *from = nil, (*from)[1:]
	return f
}
