package lines

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a format, and what its Readers gave.
type rig struct {
	sourcetest.Pipeline
	t      failer
	format *Format
	// ends has the position after each batch.
	ends []Position
}

func newRig(t failer, charset, onError string, maxEventBytes int) *rig {
	r := &rig{t: t}
	var err error
	r.format, err = NewFormat(Settings{charset, onError, component.Size(maxEventBytes)}, r.Env())
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil && !errors.Is(err, io.EOF) {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) reader(from Position) *Reader {
	return r.format.NewReader(Input{
		Stream: "stream", Place: "app.log", From: from, Headers: []event.Header{{Name: "file", Value: "app.log"}},
		Emit: func(ctx context.Context, b *event.Batch, end Position) error {
			return r.Emit(ctx, b, func() { r.ends = append(r.ends, end) })
		},
	})
}

// feed gives the reader each part as a burst of its own.
func (r *rig) feed(reader *Reader, parts ...string) {
	for _, part := range parts {
		for src := strings.NewReader(part); src.Len() > 0; {
			r.must(reader.Fill(context.Background(), src))
		}
		r.must(reader.Flush(context.Background()))
	}
}

// read reads the parts as the whole rest of an input.
func (r *rig) read(from Position, parts ...string) *rig {
	reader := r.reader(from)
	r.feed(reader, parts...)
	r.must(reader.End(context.Background()))
	return r
}

func (r *rig) bodies() []string { return sourcetest.Bodies(r.Events()) }

func (r *rig) letters() (letters []sourcetest.Event) {
	for _, b := range r.Letters() {
		letters = append(letters, sourcetest.Events(b)...)
	}
	return letters
}

func (r *rig) counter(name string) int64 { return r.format.env.Status.Counters()[name] }
