package console

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

type fileTable struct {
	Query *query
	// Block is set where the table is one source's alone.
	Block string
	// All counts the files before the filter.
	All   int
	Rows  []fileRow
	Pager pager
}

type fileRow struct {
	Source string
	*optional.FileProgress
}

// farBehindBytes keeps a busy file, which is a little behind every other moment, from jumping about in the list.
const farBehindBytes = 1 << 20

func (f fileRow) urgency() int {
	switch {
	case f.Lost > 0:
		return 2
	case f.Written-f.Acknowledged >= farBehindBytes:
		return 1
	}
	return 0
}

// fileTable lists the files of the sources among blocks: first those with a loss, then those far behind.
func (c *Console) fileTable(q *query, blocks []live.Block) fileTable {
	t := fileTable{Query: q, Block: q.values.Get("id")}
	for _, b := range blocks {
		if b.Kind != "source" {
			continue
		}
		files := c.pipeline.Files(b.Name)
		t.All += len(files)
		for i := range files {
			if q.matches(files[i].Path) {
				t.Rows = append(t.Rows, fileRow{b.Name, &files[i]})
			}
		}
	}
	slices.SortStableFunc(t.Rows, func(a, b fileRow) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Path, b.Path))
	})
	t.Rows, t.Pager = paged(q, "page", t.Rows)
	return t
}
