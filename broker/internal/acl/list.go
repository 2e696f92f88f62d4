package acl

import (
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// MaxEntries is the limit on a cluster's ACLs.
const MaxEntries = 50_000

// List is entries in order, each once. It is never changed.
type List []Entry

// With returns a list that also has these.
func (l List) With(added []Entry) (List, error) {
	all := slices.Concat(l, added)
	slices.SortFunc(all, Entry.compare)
	if all = slices.Compact(all); len(all) > MaxEntries {
		return nil, refusal.New(kerr.PolicyViolation, "the cluster would have %d ACLs, and the limit is %d", len(all), MaxEntries)
	}
	return all, nil
}

// Without returns a list that lacks these.
func (l List) Without(removed []Entry) List {
	removed = slices.SortedFunc(slices.Values(removed), Entry.compare)
	return slices.DeleteFunc(slices.Clone(l), func(e Entry) bool {
		_, found := slices.BinarySearchFunc(removed, e, Entry.compare)
		return found
	})
}

// covering yields the entries about one resource, without looking at most of the others.
func (l List) covering(kind kmsg.ACLResourceType, name string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		each := func(p Pattern) bool {
			for i := l.search(p); i < len(l) && l[i].Pattern == p; i++ {
				if !yield(l[i]) {
					return false
				}
			}
			return true
		}
		more := each(Pattern{kind, literal, wildcard}) && (name == wildcard || each(Pattern{kind, literal, name}))
		for prefix := name; more && prefix != ""; prefix = l.shorten(Pattern{kind, prefixed, prefix}) {
			more = each(Pattern{kind, prefixed, prefix})
		}
	}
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
