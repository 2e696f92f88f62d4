package file

import (
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/lot"
)

// group is the events of a lot that go to one path and are not written yet, in their order.
type group struct {
	name   string
	events []lot.Ref
	// writing counts the first events, which await their fsync; full says that their file takes no more.
	writing int
	full    bool
}

// unescaped lets a header name folders too. The whole path is checked afterwards.
func unescaped(dst, untrusted []byte) []byte { return append(dst, untrusted...) }

// Refuses is optional.Judge.
func (s *settings) Refuses(b *event.Batch, i int) error {
	name, err := s.Path.Append(nil, b, i, unescaped)
	if err == nil {
		_, err = cleanName(string(name))
	}
	return err
}

// plan sorts a lot's events by path, and rejects those that have none.
func (s *settings) plan(l *lot.Lot) (groups []*group) {
	byName := map[string]*group{}
	var text []byte
	groupOf := func(at lot.Ref) (_ *group, err error) {
		if text, err = s.Path.Append(text[:0], l.Deliveries[at.Delivery].Batch(), at.Event, unescaped); err != nil {
			return nil, err
		}
		if g := byName[string(text)]; g != nil {
			return g, nil
		}
		name, err := cleanName(string(text))
		if err == nil && byName[name] == nil {
			byName[name] = &group{name: name}
			groups = append(groups, byName[name])
		}
		return byName[name], err
	}
	for n, d := range l.Deliveries {
		varies := s.Path.Varies(d.Batch())
		var g *group
		var err error
		for i := range d.Batch().Len() {
			at := lot.Ref{Delivery: n, Event: i}
			if i == 0 || varies {
				g, err = groupOf(at)
			}
			if err != nil {
				l.Reject(at, err.Error())
			} else {
				g.events = append(g.events, at)
			}
		}
	}
	return groups
}
