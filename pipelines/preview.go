package pipelines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// Outcome is what would become of one event.
type Outcome struct {
	// Batch holds the event, at Index, until the next Outcome. One that is dropped or failed is as its
	// source gave it.
	Batch *event.Batch
	Index int
	// DroppedBy names the interceptor that drops it, and DeadLetter says why it fails. Both are empty if it goes on.
	DroppedBy, DeadLetter string
	// Route is the place of the route block that it takes, if any.
	Route    string
	Channels []string
	Sinks    []SinkOutcome
}

// SinkOutcome is what one sink's expressions give for an event.
type SinkOutcome struct {
	Name string
	// Values are by attribute. In a path, text from the event is not yet escaped.
	Values map[string]string
	// DeadLetter is the error of one that fails.
	DeadLetter string
}

// Preview reads a sample as the named source would, and tells what becomes of each event. It binds no port
// and writes nothing. An error, if any, comes last.
func (p *Pipeline) Preview(ctx context.Context, source string, sample component.Sample, log *slog.Logger) (iter.Seq2[Outcome, error], error) {
	chosen, err := p.sourceNamed(source)
	if err != nil {
		return nil, err
	}
	reader, ok := chosen.settings.(component.Previewer)
	if !ok {
		return nil, fmt.Errorf("a %s source does not read text, so a file can't stand for its input", chosen.typeName)
	}
	return func(yield func(Outcome, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		v := &previewer{sinks: p.sinks, yield: yield, stop: stop}
		log := slog.New(untilDone{log.Handler(), ctx})
		env := component.Env{Name: chosen.name, Once: true, Log: log, Status: component.NewStatus(log), DeadLetters: v}
		var err error
		if v.shaper, err = chosen.shaping.open(env); err == nil {
			v.shaper = cmp.Or(v.shaper, &shaper{shaping: chosen.shaping})
			err = reader.Preview(ctx, env, sample, v)
		}
		if err != nil && !v.stopped {
			yield(Outcome{}, err)
		}
	}, nil
}

// untilDone silences a source that was stopped on purpose, and would report the rest of its sample as lost.
type untilDone struct {
	slog.Handler
	ctx context.Context
}

func (u untilDone) Enabled(ctx context.Context, level slog.Level) bool {
	return u.ctx.Err() == nil && u.Handler.Enabled(ctx, level)
}

// sourceNamed takes an empty name for the only source.
func (p *Pipeline) sourceNamed(name string) (*part[component.Source], error) {
	var names []string
	for _, source := range p.sources {
		if source.name == name || name == "" && len(p.sources) == 1 {
			return source, nil
		}
		names = append(names, source.name)
	}
	if names == nil {
		return nil, errors.New("the pipeline has no source")
	}
	return nil, fmt.Errorf("name one of the pipeline's sources: %s", strings.Join(names, ", "))
}

// previewer stands in for a source's emitter and dead letters. It is for one goroutine.
type previewer struct {
	shaper  *shaper
	sinks   []*part[component.Sink]
	yield   func(Outcome, error) bool
	stop    context.CancelFunc
	stopped bool
}

func (v *previewer) show(o Outcome) {
	if v.stopped = v.stopped || !v.yield(o, nil); v.stopped {
		v.stop()
	}
}

func (v *previewer) Put(ctx context.Context, b *event.Batch, reason string) error {
	for i := range b.Len() {
		v.show(Outcome{Batch: b, Index: i, DeadLetter: reason})
	}
	return ctx.Err()
}

func (v *previewer) PutKeyed(ctx context.Context, _ string, b *event.Batch, reason string) error {
	return v.Put(ctx, b, reason)
}

func (v *previewer) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	r := v.shaper.shape(b)
	defer r.release()
	outcomes := make([]Outcome, b.Len())
	for _, out := range r.left {
		o := &outcomes[out.origin]
		if o.Batch, o.Index = b, out.origin; out.err == nil {
			o.DroppedBy = out.by
		} else {
			o.DeadLetter = out.reason()
		}
	}
	for i, origin := range r.origins {
		outcomes[origin] = v.routed(r.events, i, r.routes[i])
	}
	for _, o := range outcomes {
		v.show(o)
	}
	if ctx.Err() == nil {
		commit()
	}
	return ctx.Err()
}

func (v *previewer) routed(b *event.Batch, i, route int) Outcome {
	o := Outcome{Batch: b, Index: i}
	if route < len(v.shaper.routes) {
		o.Route = v.shaper.routes[route].block.Place()
	}
	for _, channel := range v.shaper.channelsOf(route) {
		o.Channels = append(o.Channels, string(channel))
		for _, sink := range v.sinks {
			if slices.Contains(sink.channels, channel) {
				o.Sinks = append(o.Sinks, sinkOutcome(sink, b, i))
			}
		}
	}
	return o
}

func sinkOutcome(sink *part[component.Sink], b *event.Batch, i int) SinkOutcome {
	o := SinkOutcome{Name: sink.name, Values: map[string]string{}}
	for _, e := range sink.block.Expressions() {
		if text, err := valueOf(e, b, i); err == nil {
			o.Values[strings.TrimSuffix(e.Attribute+"."+e.Key, ".")] = text
		} else if !errors.Is(err, component.ErrNull) {
			o.DeadLetter = cmp.Or(o.DeadLetter, err.Error())
		}
	}
	if judge, ok := sink.settings.(optional.Judge); ok && o.DeadLetter == "" {
		if err := judge.Refuses(b, i); err != nil {
			o.DeadLetter = err.Error()
		}
	}
	return o
}

func valueOf(e hclconfig.Expression, b *event.Batch, i int) (string, error) {
	switch compiled := e.Compiled.(type) {
	case component.Int:
		n, err := compiled.Value(b, i)
		return strconv.FormatInt(n, 10), err
	case component.Bool:
		truth, err := compiled.Value(b, i)
		return strconv.FormatBool(truth), err
	case component.PathText:
		folder := strings.TrimSuffix(compiled.Dir(), "/") + "/"
		path, err := compiled.Append([]byte(folder), b, i, func(dst, untrusted []byte) []byte { return append(dst, untrusted...) })
		return string(path), err
	default:
		text, err := compiled.(component.Text).Append(nil, b, i)
		return string(text), err
	}
}
