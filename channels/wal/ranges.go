package wal

import (
	"cmp"
	"slices"
	"sort"

	"github.com/millrace/millrace/pipelines/event"
)

// ranges are parts of a stream, in order and with gaps between them. Events that follow each other
// make one range, so there are many only where a filter or a route takes events out.
type ranges []event.Range

// appendRanges adds those of b's events to an empty dst.
func appendRanges(dst ranges, b *event.Batch) ranges {
	inOrder := true
	for i := range b.Len() {
		switch at, last := b.Range(i), len(dst)-1; {
		case at.End <= at.Begin:
		case last >= 0 && dst[last].End == at.Begin:
			dst[last].End = at.End
		default:
			inOrder = inOrder && (last < 0 || dst[last].End < at.Begin)
			dst = append(dst, at)
		}
	}
	if inOrder {
		return dst
	}
	return dst.mendedFrom(0)
}

// mendedFrom orders and joins the ranges from an index on.
func (r ranges) mendedFrom(first int) ranges {
	slices.SortFunc(r[first:], func(a, b event.Range) int { return cmp.Compare(a.Begin, b.Begin) })
	mended := r[:first+1]
	for _, at := range r[first+1:] {
		if last := &mended[len(mended)-1]; at.Begin <= last.End {
			last.End = max(last.End, at.End)
		} else {
			mended = append(mended, at)
		}
	}
	return mended
}

// reaching returns the index of the first range that ends at a position, or after it.
func (r ranges) reaching(position int64) int {
	return sort.Search(len(r), func(i int) bool { return r[i].End >= position })
}

// with returns the union, in r's memory.
func (r ranges) with(more ranges) ranges {
	if len(more) == 0 {
		return r
	}
	return append(r, more...).mendedFrom(r.reaching(more[0].Begin))
}

// covers reports whether all of an event lies within. One that takes no room in its stream can't be recognised.
func (r ranges) covers(at event.Range) bool {
	i := r.reaching(at.End)
	return at.Begin < at.End && i < len(r) && r[i].Begin <= at.Begin
}

// mayOverlap compares only the outer bounds.
func (r ranges) mayOverlap(other ranges) bool {
	return len(r) > 0 && len(other) > 0 && r[0].Begin < other[len(other)-1].End && other[0].Begin < r[len(r)-1].End
}

// from returns what lies at a position and after it, in r's memory unless most of that is unused.
func (r ranges) from(position int64) ranges {
	if len(r) == 0 || r[len(r)-1].End <= position {
		return nil
	}
	r = slices.Delete(r, 0, r.reaching(position+1))
	if r[0].Begin = max(r[0].Begin, position); len(r) < cap(r)/8 {
		return slices.Clone(r)
	}
	return r
}
