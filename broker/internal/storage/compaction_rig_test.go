package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/cleaner"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/storage"
)

type fataler interface{ Fatalf(string, ...any) }

// compacted is a log beside all that was ever written to it. It is read with franz-go.
type compacted struct {
	t     fataler
	dir   string
	log   *storage.Log
	state *partition.State

	topic     settings.Topic
	keysBytes int64
	alone     bool
	nowMs     int64
	epoch     int32
	written   []*kgo.Record // by offset
}

func newCompacted(t fataler, dir string) *compacted {
	c := &compacted{t: t, dir: dir, keysBytes: 1 << 20, nowMs: 1000}
	c.topic = settings.Topic{SegmentBytes: 1 << 20, Cleanup: settings.Cleanup{Compact: true, NoRetention: true, TombstoneMs: 100, MaxLagMs: math.MaxInt64}}
	c.open()
	return c
}

func (c *compacted) must(err error) {
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *compacted) open() {
	var err error
	c.log, c.state, err = storage.Open(c.dir, storage.Options{Logger: slog.New(slog.DiscardHandler)}, c.nowMs)
	c.must(err)
}

func (c *compacted) close() { c.must(c.log.Close()) }

func (c *compacted) put(pairs ...string) { c.append(batchtest.Keyed(c.nowMs, pairs...)) }

func (c *compacted) append(batch batchtest.Batch) {
	if _, ok := c.log.Active(); !ok {
		c.must(c.log.Roll())
	}
	b := records.Batch(batch.Bytes())
	_, _, err := c.state.Admit(b, c.epoch)
	c.must(errors.Join(err, c.log.Append(b, c.nowMs)))
	c.written = append(c.written, c.decode(b)...)
}

func (c *compacted) flush() {
	f := c.log.BeginFlush(math.MaxInt64)
	c.must(f.Sync())
	f.Publish()
}

func (c *compacted) roll() {
	if active, _ := c.log.Active(); active.Bytes > 0 {
		c.flush()
		c.must(c.log.Roll())
	}
}

// seal makes all that was written fit for compaction.
func (c *compacted) seal() {
	c.roll()
	c.state.Commit(math.MaxInt64)
}

// pass returns false if none is due.
func (c *compacted) pass() (cleaner.Pass, bool) {
	facts := cleaner.Facts{Segments: c.log.Segments(), Topic: &c.topic, NowMs: c.nowMs, Stable: c.state.Final(), AllInSync: true}
	plan, due := facts.Plan()
	return cleaner.Pass{
		Plan: plan, Sealed: c.log.Sealed(), State: c.state.Clone(), KeysBytes: c.keysBytes, Alone: c.alone,
		Proceed: func() error { return nil },
		Replace: func(d *storage.Draft) error { return errors.Join(c.log.Replace(d), c.log.RemoveDropped()) },
	}, due
}

func (c *compacted) compactOnce() bool {
	pass, due := c.pass()
	if due {
		_, err := pass.Run()
		c.must(err)
	}
	return due
}

func (c *compacted) compact() {
	for passes := 0; c.compactOnce(); passes++ {
		if passes > len(c.written) {
			c.t.Fatalf("compaction does not come to an end")
		}
	}
}

func (c *compacted) decode(b records.Batch) []*kgo.Record {
	part := kmsg.FetchResponseTopicPartition{RecordBatches: bytes.Clone(b)}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &part, kgo.DefaultDecompressor(), nil)
	c.must(decoded.Err)
	return decoded.Records
}

// batches fails on any gap or overlap.
func (c *compacted) batches() (all []records.Batch) {
	next := c.log.Start()
	hole, err := c.log.View(c.state.SyncedEnd()).ReadUnbroken(next, func(b records.Batch) bool {
		if b.BaseOffset() != next {
			c.t.Fatalf("a batch begins at %d, where %d is next", b.BaseOffset(), next)
		}
		all, next = append(all, bytes.Clone(b)), b.EndOffset()
		return true
	})
	if c.must(err); hole != (storage.Hole{}) || len(c.log.Holes()) > 0 {
		c.t.Fatalf("the log has the holes %v and %v", hole, c.log.Holes())
	}
	return all
}

func (c *compacted) read() (all []*kgo.Record) {
	for _, b := range c.batches() {
		all = append(all, c.decode(b)...)
	}
	return all
}

func describe(r *kgo.Record) string {
	return fmt.Sprintf("%d: %q=%q (null: %t) at %d in epoch %d with %q", r.Offset, r.Key, r.Value, r.Value == nil, r.Timestamp.UnixMilli(), r.LeaderEpoch, r.Headers)
}

// table returns what a consumer makes of the records below end.
func table(all []*kgo.Record, end int64) map[string]int64 {
	last := map[string]int64{}
	for _, r := range all {
		if r.Offset >= end {
			break
		}
		if last[string(r.Key)] = r.Offset; r.Value == nil {
			delete(last, string(r.Key))
		}
	}
	return last
}

// check holds the log against what was written: for consumers, and for a follower that copies it.
func (c *compacted) check() {
	all := c.read()
	for _, r := range all {
		if got, want := describe(r), describe(c.written[r.Offset]); got != want {
			c.t.Fatalf("read %s, but wrote %s", got, want)
		}
	}
	for _, end := range []int64{c.state.HighWatermark(), c.state.SyncedEnd()} {
		if got, want := table(all, end), table(c.written, end); !maps.Equal(got, want) {
			c.t.Fatalf("below %d, the keys are at %v, want %v", end, got, want)
		}
	}
	follower := partition.New()
	for _, b := range c.batches() {
		follower.Appended(b, c.nowMs)
	}
	for offset, r := range c.written[:c.state.SyncedEnd()] {
		if here, there := c.state.EpochAt(int64(offset)), follower.EpochAt(int64(offset)); here != r.LeaderEpoch || there != here {
			c.t.Fatalf("offset %d is of epoch %d, but the log says %d and a follower %d", offset, r.LeaderEpoch, here, there)
		}
	}
}

func (c *compacted) expectOffsets(want ...int64) {
	c.flush()
	var got []int64
	for _, r := range c.read() {
		got = append(got, r.Offset)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("the log has records at %v, want %v", got, want)
	}
}
