package deadletter

import (
	"bytes"
	"maps"
	"path/filepath"

	"github.com/millrace/millrace/pipelines/event"
)

// places tells which held letters may have an event. A source that reads its input again after a crash
// cuts it into other batches, so equal events can come in letters that differ.
type places map[place]map[string]event.Range // the letters' ids, and what each spans

type place struct {
	origin Origin
	stream string
}

func (l Letter) place() place { return place{l.Origin, l.Events.Stream()} }

func (l Letter) span() event.Range {
	span := l.Events.Range(0)
	for i := range l.Events.Len() {
		span = event.Range{Begin: min(span.Begin, l.Events.Range(i).Begin), End: max(span.End, l.Events.Range(i).End)}
	}
	return span
}

// readPlaces passes over letters that can't be read, which at worst stores an event twice.
func readPlaces(files []File) places {
	p := places{}
	for _, file := range files {
		if letter, err := file.Read(); err == nil {
			p.add(file.ID, letter)
			letter.Events.Release()
		}
	}
	return p
}

func (p places) add(id string, letter Letter) {
	if letter.Events.Stream() == "" || letter.Events.Len() == 0 {
		return
	}
	if p[letter.place()] == nil {
		p[letter.place()] = map[string]event.Range{}
	}
	p[letter.place()][id] = letter.span()
}

// keepOnly forgets the letters that commands have removed.
func (p places) keepOnly(files []File) {
	held := map[string]bool{}
	for _, file := range files {
		held[file.ID] = true
	}
	maps.DeleteFunc(p, func(_ place, spans map[string]event.Range) bool {
		maps.DeleteFunc(spans, func(id string, _ event.Range) bool { return !held[id] })
		return len(spans) == 0
	})
}

// missing returns the indexes of the events that no other letter in dir has, and one that has some of the rest.
func (p places) missing(dir string, letter Letter) (indexes []int, holder string) {
	b, span, id := letter.Events, letter.span(), letter.id()
	stored := map[event.Range][]byte{}
	for otherID, other := range p[letter.place()] {
		if otherID == id || other.End <= span.Begin || span.End <= other.Begin {
			continue
		}
		held, err := File{path: filepath.Join(dir, otherID)}.Read()
		if err != nil {
			continue
		}
		for i := range held.Events.Len() {
			stored[held.Events.Range(i)] = bytes.Clone(held.Events.Body(i))
		}
		held.Events.Release()
		holder = otherID
	}
	for i := range b.Len() {
		if body, found := stored[b.Range(i)]; !found || !bytes.Equal(body, b.Body(i)) {
			indexes = append(indexes, i)
		}
	}
	return indexes, holder
}
