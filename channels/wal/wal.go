// Package wal is the channel that keeps batches on disk. A batch is safe once it is fsynced.
//
// Three parts share one log. The writer appends whatever has been put and fsyncs it as a group.
// Sinks read fsynced entries. The sweeper saves how far they have acknowledged, and deletes files.
//
// Under a sink that asks for exactly once, the channel also drops repeats (ledger.go) and tells the sink
// its positions (journal.go).
package wal

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/channels/internal/queue"
	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/internal/takeover"
	"github.com/millrace/millrace/internal/walstate"
	"github.com/millrace/millrace/pipelines/component"
)

const (
	maxFileBytes = 16 << 20
	minFileBytes = 64 << 10
	// minFiles keeps the last file, which can't be deleted, a small part of max_size.
	minFiles = 8
)

// Type returns the "wal" channel type.
func Type() component.Type[component.Channel] {
	return component.Type[component.Channel]{
		Name:     "wal",
		Settings: func() component.Opener[component.Channel] { return &settings{MaxSize: 1 << 30} },
	}
}

type settings struct {
	MaxSize      component.Size  `hcl:"max_size" min:"64KiB"`
	MinFreeSpace *component.Size `hcl:"min_free_space"`
	Dir          component.Path  `hcl:"dir"`
}

func (s *settings) Check(c component.Checker) {
	if s.Dir != "" {
		dir, err := filepath.EvalSymlinks(string(s.Dir))
		if err != nil {
			dir = string(s.Dir)
		}
		c.Claim("dir", "the folder "+dir)
	}
}

func (*settings) Undelivered(stateDir string) (uint64, error) { return walstate.Undelivered(stateDir) }

func (*settings) DropsRepeats() {}

type channel struct {
	env      component.Env
	maxBytes int64 // changed under mu
	floor    floor
	lock     *flock.Flock
	log      *seglog.Log
	cursor   walstate.CursorFile
	id       string
	ledger   *ledger // nil, and id empty, unless the sink asks for exactly once
	stop     context.CancelFunc
	workers  sync.WaitGroup

	turns    queue.Turns
	ready    queue.Queue  // its signal is raised after an fsync too
	queued   queue.Signal // a batch has been put
	advanced queue.Signal // next has moved
	freed    queue.Signal // room has been made, or the channel may be drained
	recheck  *time.Timer  // raises freed

	readMu   sync.Mutex // held from reading an entry until it is in taken
	reader   *seglog.Reader
	readErr  error // final
	lastRead place // where the batch before ended

	mu           sync.Mutex
	pending      []*put // not yet safe
	pendingBytes int64
	taken        []*taken // read and, but for some, not yet acknowledged
	readTo       uint64   // the index that the reader comes to next; changed under readMu too
	readOffset   int64    // where that entry begins in its file, as far as the reader knows
	next         uint64   // all entries below it are acknowledged or lost
}

func (s *settings) Open(env component.Env) (component.Channel, error) {
	dir, err := walstate.Place(env.StateDir, string(s.Dir))
	if err != nil {
		return nil, err
	}
	c := &channel{env: env, maxBytes: int64(s.MaxSize), turns: queue.NewTurns(), lock: flock.New(filepath.Join(dir, "lock"))}
	if c.floor, err = s.floor(dir, env); err != nil {
		return nil, err
	}
	if locked, err := takeover.Lock(c.lock); !locked {
		return nil, errors.Join(fmt.Errorf("can't lock %s; is another agent using it?", dir), err)
	}
	if err := c.recover(dir); err != nil {
		return nil, errors.Join(err, c.lock.Close())
	}
	c.warnOfSmallDisk(dir)
	c.recheck = time.AfterFunc(floorRecheck, c.freed.Raise)
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.workers.Go(func() { c.write(ctx) })
	c.workers.Go(func() { c.sweep(ctx) })
	return c, nil
}

func (c *channel) recover(dir string) error {
	saved, err := walstate.ReadCursor(dir)
	if errors.Is(err, walstate.ErrDamagedCursor) {
		c.env.Log.Warn("sending all that is still in the log again", "error", err)
	} else if err != nil {
		return err
	}
	if err := walstate.DropStaleLedger(dir, c.env.ExactlyOnce); err != nil {
		return err
	}
	c.log, err = seglog.Open(dir, seglog.Options{FileBytes: c.fileBytes(c.maxBytes), OnDamage: c.reportDamage})
	if err != nil {
		return err
	}
	if missing := walstate.Missing(c.log, saved); missing != nil {
		c.env.Log.Error("going on with the first file that is there", "error", missing)
	}
	c.next = walstate.Resume(c.log, saved)
	if err = walstate.Link(c.env.StateDir, dir); err == nil && c.env.ExactlyOnce {
		err = c.recoverLedger(dir)
	}
	if err == nil {
		c.cursor, err = walstate.OpenCursor(dir, c.next)
	}
	if err != nil {
		return errors.Join(err, c.log.Close())
	}
	c.readTo, c.reader = c.next, c.log.NewReader(seglog.Position{Index: c.next})
	if _, _, last := c.log.Bounds(); last >= c.next {
		c.env.Log.Info("resuming with a backlog", "batches", last+1-c.next, "size", bytesize.Format(c.log.Size()))
	}
	return nil
}

func (c *channel) reportDamage(d seglog.Damage) {
	if d.Torn {
		c.env.Log.Info("cut off a torn write", "where", d.String())
		return
	}
	c.env.Status.Count("damaged_bytes", d.Bytes)
	c.env.Status.Count("lost_batches", int64(d.Entries))
	c.env.Log.Error("skipping damage", "where", d.String())
}

func (c *channel) warnOfSmallDisk(dir string) {
	if free, _, err := durable.Space(dir); err == nil && free-c.floor.bytes+c.log.Size() < c.maxBytes {
		c.env.Log.Warn("max_size is more than the disk has room for; sources will pause when it is down to min_free_space",
			"max_size", bytesize.Format(c.maxBytes), "free", bytesize.Format(free), "min_free_space", bytesize.Format(c.floor.bytes), "dir", dir)
	}
}

func (c *channel) Drain(ctx context.Context) error {
	return c.freed.Until(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.empty()
	})
}

// Fill leaves out the delivered entries that share a file with the backlog, though they count towards max_size.
func (c *channel) Fill() (usedBytes, limitBytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first, _, last := c.log.Bounds()
	if c.next > last {
		return c.pendingBytes, c.maxBytes
	}
	deliveredBytes := c.readOffset
	if c.next <= first {
		deliveredBytes = 0
	} else if len(c.taken) > 0 {
		deliveredBytes = c.taken[0].offset
	}
	return max(0, c.log.Size()-deliveredBytes) + c.pendingBytes, c.maxBytes
}

// empty reports whether all that was put has been acknowledged. The caller holds mu.
func (c *channel) empty() bool {
	_, _, last := c.log.Bounds()
	return len(c.pending) == 0 && c.next > last
}

func (c *channel) Close() error {
	c.stop()
	c.recheck.Stop()
	c.workers.Wait()
	var saveErr error
	if c.ledger != nil {
		saveErr = c.ledger.save()
	}
	return errors.Join(saveErr, c.sweepTo(c.acknowledged()), c.cursor.Close(), c.reader.Close(), c.log.Close(), c.lock.Close())
}
