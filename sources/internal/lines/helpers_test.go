package lines

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/multiline"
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
	// given has how many events and dead letters there were by then, and times each event's time.
	given [][2]int
	times []time.Time
	// reasons has the reason of each dead letter.
	reasons []string
}

func (r *rig) Put(ctx context.Context, b *event.Batch, reason string) error {
	r.reasons = append(r.reasons, reason)
	return r.Pipeline.Put(ctx, b, reason)
}

func (r *rig) PutKeyed(ctx context.Context, _ string, b *event.Batch, reason string) error {
	return r.Put(ctx, b, reason)
}

func newRig(t failer, charset, onError string, maxEventBytes int) *rig {
	return setup{charset: charset, onError: onError, limit: maxEventBytes}.rig(t)
}

// setup describes a format. rule is a preset, a regular expression, or empty.
type setup struct {
	charset, onError, rule string
	limit                  int
	container              bool
}

func (s setup) rig(t failer) *rig {
	settings := FileSettings{Settings: Settings{s.charset, s.onError, component.Size(cmp.Or(s.limit, defaultMax))}}
	if multiline.Presets[s.rule] != nil {
		settings.Multiline = &Multiline{Preset: s.rule}
	} else if s.rule != "" {
		settings.Multiline = &Multiline{Start: s.rule}
	}
	r := &rig{t: t}
	env := r.Env()
	env.DeadLetters = r
	var err error
	r.format, err = NewFileFormat(settings, s.container, env)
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
	return r.format.NewReader(r.input("stream", "app.log", from))
}

func (r *rig) input(stream, file string, from Position) Input {
	return Input{
		Stream: stream, Place: file, From: from, Headers: []event.Header{{Name: "file", Value: file}},
		Emit: func(ctx context.Context, b *event.Batch, end Position) error {
			for i := range b.Len() {
				r.times = append(r.times, b.Time(i))
			}
			r.given = append(r.given, [2]int{len(r.times), len(r.letters())})
			return r.Emit(ctx, b, func() { r.ends = append(r.ends, end) })
		},
	}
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

func (r *rig) want(bodies ...string) {
	r.t.Helper()
	if got := r.bodies(); !slices.Equal(got, bodies) {
		r.t.Fatalf("got %.200q\nwant %.200q", got, bodies)
	}
}

func (r *rig) lastEnd() Position { return r.ends[len(r.ends)-1] }

func (r *rig) letters() (letters []sourcetest.Event) {
	for _, b := range r.Letters() {
		letters = append(letters, sourcetest.Events(b)...)
	}
	return letters
}

func (r *rig) counter(name string) int64 { return r.format.env.Status.Counters()[name] }
