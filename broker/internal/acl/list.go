package acl

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// MaxEntries is the limit on a cluster's ACLs.
const MaxEntries = 50_000

// List is entries in order, each once. It is never changed.
type List []Entry

// With returns a list that also has these. It merges, since a start may replay a thousand changes.
func (l List) With(added []Entry) (List, error) {
	all := make(List, 0, len(l)+len(added))
	for _, e := range slices.Compact(slices.SortedFunc(slices.Values(added), Entry.compare)) {
		i, found := slices.BinarySearchFunc(l, e, Entry.compare)
		if all, l = append(all, l[:i]...), l[i:]; !found {
			all = append(all, e)
		}
	}
	if all = append(all, l...); len(all) > MaxEntries {
		return nil, refusal.New(kerr.PolicyViolation, "the cluster would have %d ACLs, and the limit is %d", len(all), MaxEntries)
	}
	return all, nil
}

// Without returns a list that lacks these.
func (l List) Without(removed []Entry) List {
	if len(removed) == 0 {
		return l
	}
	left := make(List, 0, len(l))
	for _, e := range slices.SortedFunc(slices.Values(removed), Entry.compare) {
		if i, found := slices.BinarySearchFunc(l, e, Entry.compare); found {
			left, l = append(left, l[:i]...), l[i+1:]
		}
	}
	return append(left, l...)
}

// covering yields the entries of each pattern that covers a resource, without looking at most of the others.
func (l List) covering(kind kmsg.ACLResourceType, name string) iter.Seq[List] {
	return func(yield func(List) bool) {
		each := func(p Pattern) bool {
			found := l.run(func(e *Entry) int { return e.Pattern.compare(p) })
			return len(found) == 0 || yield(found)
		}
		more := each(Pattern{kind, literal, wildcard}) && (name == wildcard || each(Pattern{kind, literal, name}))
		for prefix := name; more && prefix != ""; prefix = l.shorten(Pattern{kind, prefixed, prefix}) {
			more = each(Pattern{kind, prefixed, prefix})
		}
	}
}

// of returns a principal's entries among those of one pattern, which may be thousands of users'.
func (l List) of(principal string) List {
	return l.run(func(e *Entry) int { return strings.Compare(e.Principal, principal) })
}

// run returns the entries for which order, which must rise with the list, is 0.
func (l List) run(order func(*Entry) int) List {
	l = l[sort.Search(len(l), func(i int) bool { return order(&l[i]) >= 0 }):]
	if len(l) == 0 || order(&l[0]) > 0 {
		return nil
	}
	return l[:sort.Search(len(l), func(i int) bool { return order(&l[i]) > 0 })]
}

// shorten returns the longest proper prefix of p's name that can be in the list. All names between
// that prefix and p's begin with it, so the one just before p does.
func (l List) shorten(p Pattern) string {
	i := l.search(p) - 1
	if i < 0 || l[i].Type != p.Type || l[i].Kind != p.Kind {
		return ""
	}
	common := l[i].Name
	for !strings.HasPrefix(p.Name, common) {
		common = common[:len(common)-1]
	}
	return common
}

// search returns the index of the first entry that is not before p.
func (l List) search(p Pattern) int {
	i, _ := slices.BinarySearchFunc(l, p, func(e Entry, p Pattern) int { return e.Pattern.compare(p) })
	return i
}
