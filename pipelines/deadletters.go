package pipelines

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// replayPoll is how soon a running agent sees what 'agent dead-letter replay' has queued.
const replayPoll = 500 * time.Millisecond

// letterBox is one block's way into the dead-letter store.
type letterBox struct {
	writer *deadletter.Writer
	store  *meter
	origin deadletter.Origin
	log    *slog.Logger
	status *component.Status
	// logged keeps a file of bad lines from flooding the log. The store and the counters have them all.
	logged *rate.Sometimes
}

func (a *assembly) letterBox(origin deadletter.Origin, log *slog.Logger, status *component.Status) letterBox {
	return letterBox{a.letters, a.board.meter(kindDeadLetter), origin, log, status, &rate.Sometimes{First: 5, Interval: 5 * time.Second}}
}

func (box letterBox) Put(ctx context.Context, b *event.Batch, reason string) error {
	return box.PutKeyed(ctx, "", b, reason)
}

func (box letterBox) PutKeyed(ctx context.Context, key string, b *event.Batch, reason string) error {
	if b.Len() == 0 {
		return nil
	}
	var id string
	box.store.puts.begin()
	defer box.store.puts.end()
	err := retry.Forever(ctx, func() (err error) {
		id, err = box.writer.Add(deadletter.Letter{Origin: box.origin, Reason: reason, Time: time.Now(), Events: b, Key: key})
		box.status.Report("storing a dead letter", err)
		return err
	})
	if err != nil {
		return err
	}
	box.store.count(b)
	box.store.show(b)
	box.status.Count("dead_letter_events", int64(b.Len()))
	box.status.Count("dead_letter_bytes", int64(b.Size()))
	box.logged.Do(func() {
		file, _ := b.Header(0, "file")
		offset, _ := b.Header(0, "offset")
		box.log.Warn("stored a dead letter", "id", id, "events", b.Len(), "bytes", b.Size(), "file", file, "offset", offset,
			"reason", reason, "events_so_far", box.status.Counters()["dead_letter_events"])
	})
	return nil
}

// replayRoute is the way back into the pipeline for one block's letters.
type replayRoute struct {
	wiring *wiring
	revise func(context.Context, *event.Batch) (*event.Batch, error)
}

// unchanged revises letters that need no decoding. They lose their stream, in which they would be out of order.
func unchanged(_ context.Context, letters *event.Batch) (*event.Batch, error) {
	b := event.New("")
	for i := range letters.Len() {
		b.Append(letters.Body(i), letters.Time(i), event.Range{}, letters.AppendHeaders(nil, i)...)
	}
	return b, nil
}

// replayer sends queued letters again, and removes each once it is safe in its channels.
type replayer struct {
	store  deadletter.Store
	out    *emitter
	routes atomic.Pointer[map[deadletter.Origin]replayRoute]
	log    *slog.Logger
	status *component.Status

	mu   sync.Mutex
	safe []deadletter.File // to be removed
}

// run replays until ctx ends or, with once, until the queue is empty.
func (r *replayer) run(ctx context.Context, once bool) error {
	for {
		err := r.replayQueue(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if once {
			return err
		}
		r.status.Report("replaying dead letters", err)
		select {
		case <-ctx.Done():
		case <-time.After(replayPoll):
		}
	}
}

func (r *replayer) replayQueue(ctx context.Context) error {
	if err := r.removeSafe(); err != nil {
		return err
	}
	files, err := r.store.Queued()
	for _, file := range files {
		replayErr := r.replay(ctx, file)
		if ctx.Err() != nil {
			return nil
		}
		if replayErr != nil && !errors.Is(replayErr, fs.ErrNotExist) { // else purged meanwhile
			r.log.Error("can't replay a dead letter, which stays in the store", "id", file.ID, "error", replayErr)
			err = errors.Join(err, replayErr, file.Hold())
		}
		if removeErr := r.removeSafe(); removeErr != nil {
			return removeErr
		}
	}
	return err
}

func (r *replayer) replay(ctx context.Context, file deadletter.File) error {
	letter, err := file.Read()
	if err != nil {
		return err
	}
	defer letter.Events.Release()
	safe := make(chan struct{})
	events, err := r.send(ctx, file.ID, letter, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.safe = append(r.safe, file)
		close(safe)
	})
	if err != nil {
		return err
	}
	select {
	case <-safe:
		r.status.Count("replayed_events", int64(events))
	case <-ctx.Done():
	}
	return nil
}

// send looks the route up only once it is through the gate, so that a reload can close channels.
func (r *replayer) send(ctx context.Context, id string, letter deadletter.Letter, commit func()) (events int, err error) {
	pass, err := r.out.gate.enter(ctx)
	if err != nil {
		return 0, err
	}
	defer r.out.gate.leave(pass)
	route, ok := (*r.routes.Load())[letter.Origin]
	if !ok {
		return 0, fmt.Errorf("dead letter %s came from %s, which is not in the pipeline", id, letter.Origin)
	}
	b, err := route.revise(ctx, letter.Events)
	if err != nil {
		return 0, err
	}
	defer b.Release()
	t := r.out.issue(b, commit)
	return b.Len(), r.out.conclude(b, t, r.out.put(ctx, b, t, route.wiring, pass))
}

// removeSafe runs once more at shutdown, for a letter that became safe while the channels drained.
func (r *replayer) removeSafe() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(r.safe) > 0; r.safe = r.safe[1:] {
		if err := r.safe[0].Remove(); err != nil {
			return err
		}
	}
	return nil
}
