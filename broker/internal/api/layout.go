package api

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// layout is as much of a value's encoding as it takes to step over it.
type layout struct {
	kind  layoutKind
	size  int      // if fixed
	parts []layout // a structure's fields, or an array's element
}

type layoutKind int

const (
	fixedLayout layoutKind = iota
	stringLayout
	bytesLayout
	arrayLayout
	replicasLayout // an array of broker ids, which belong to their partition's entry
	structLayout
)

var layouts sync.Map // by key and version

func layoutOf(r *request) *layout {
	id := [2]int16{r.key.Int16(), r.version}
	known, ok := layouts.Load(id)
	if !ok {
		body := r.empty()
		l, _ := learn(body, reflect.ValueOf(body).Elem())
		known, _ = layouts.LoadOrStore(id, &l)
	}
	return known.(*layout)
}

// learn finds the layout of v, a part of body, by changing it and watching kmsg's encoding. It reports
// false for a field that the version lacks, or has only as a tag.
func learn(body kmsg.Request, v reflect.Value) (l layout, present bool) {
	before := body.AppendTo(nil)
	grows := func(by int) bool {
		after := body.AppendTo(nil)
		return len(after) == len(before)+by && !bytes.Equal(after, before)
	}
	switch v.Kind() {
	case reflect.Struct:
		return learnFields(body, v), true
	case reflect.Pointer:
		v.Set(reflect.ValueOf(new("x")))
		return layout{kind: stringLayout}, grows(1)
	case reflect.String:
		v.SetString(v.String() + "x")
		return layout{kind: stringLayout}, grows(1)
	case reflect.Slice:
		if v.Set(reflect.MakeSlice(v.Type(), 1, 1)); v.Type() == reflect.TypeFor[[]byte]() {
			return layout{kind: bytesLayout}, grows(1)
		}
		present = len(body.AppendTo(nil)) > len(before)
		element, _ := learn(body, v.Index(0))
		return layout{kind: arrayLayout, parts: []layout{element}}, present
	case reflect.Array:
		v.Index(0).SetUint(1)
	case reflect.Bool:
		v.SetBool(!v.Bool())
	default:
		v.SetInt(v.Int() + 1)
	}
	return layout{size: int(v.Type().Size())}, grows(0)
}

func learnFields(body kmsg.Request, v reflect.Value) layout {
	v.Addr().Interface().(interface{ Default() }).Default() // so that no tag is written yet
	l := layout{kind: structLayout}
	for field, value := range v.Fields() {
		if field.Name == "Version" || value.Kind() == reflect.Struct { // those of the versions served are tags
			continue
		}
		if part, present := learn(body, value); present {
			if field.Name == "Replicas" {
				part.kind = replicasLayout
			}
			l.parts = append(l.parts, part)
		}
	}
	return l
}

// walker steps over a request and allocates nothing.
type walker struct {
	kbin.Reader
	flexible bool
	entries  int // the elements of arrays, and tags
	copied   int // the bytes that decoding copies
	longest  int // of the strings
}

func (w *walker) walk(l *layout) {
	switch l.kind {
	case fixedLayout:
		w.Span(l.size)
	case stringLayout:
		size := len(w.Span(w.length(l.kind)))
		w.copied, w.longest = w.copied+size, max(w.longest, size)
	case bytesLayout:
		w.Span(w.length(l.kind))
	case replicasLayout:
		w.copied += len(w.Span(w.length(l.kind) * l.parts[0].size))
	case arrayLayout:
		for range w.count(w.length(l.kind)) {
			w.walk(&l.parts[0])
		}
	case structLayout:
		for i := range l.parts {
			w.walk(&l.parts[i])
		}
		if w.flexible {
			for range w.count(int(w.Uvarint())) {
				w.Uvarint()
				w.Span(int(w.Uvarint()))
			}
		}
	}
}

// length counts null as empty.
func (w *walker) length(kind layoutKind) int {
	switch {
	case w.flexible:
		return max(int(w.Uvarint())-1, 0)
	case kind == stringLayout:
		return max(int(w.Int16()), 0)
	}
	return max(int(w.Int32()), 0)
}

// count returns how many of n entries to walk: none once there are too many.
func (w *walker) count(n int) int {
	if w.entries += n; w.entries > maxEntries {
		return 0
	}
	return n
}
