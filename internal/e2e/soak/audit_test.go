//go:build linux && soak

package soak

import (
	"context"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// auditLines ends the load, and demands that each group has read and committed all of it.
func (b *testbed) auditLines() {
	b.stopWriting()
	b.awaitLines()
	b.await("the groups to commit all", b.uncommitted)
	b.stopReading()
	total := 0
	for _, s := range b.streams {
		total += s.count()
	}
	for _, g := range b.groups {
		for _, s := range b.streams {
			if err := g.audit(s.name, s.count(), s.exactlyOnce); err != nil {
				b.t.Errorf("group %s: %v", g.name, err)
			}
		}
		b.t.Logf("group %s: %d lines, %d read again, repeats %v; %d members left and %d vanished",
			g.name, total, g.rereads, g.repeats, g.left.Load(), g.vanished.Load())
		if g.left.Load() == 0 || g.vanished.Load() == 0 {
			b.t.Errorf("group %s did not lose members in both ways", g.name)
		}
	}
}

// auditBulk demands that large requests of both kinds got through. The load must have ended.
func (b *testbed) auditBulk() {
	b.t.Logf("%d large batches were stored, and %d oversized ones refused", b.bulk.stored, b.bulk.refused)
	if b.bulk.stored == 0 || b.bulk.refused == 0 {
		b.t.Error("want some of each")
	}
}

func (b *testbed) uncommitted() error {
	all := agenttest.Metrics{}
	for _, m := range b.monitors {
		maps.Copy(all, m.await(b.t))
	}
	for _, g := range b.groups {
		for _, p := range linePartitions() {
			if lag := all.Sum("millrace_group_lag_offsets", append(p.labels(), fmt.Sprintf("group=%q", g.name))...); lag != 0 {
				return fmt.Errorf("group %s has a lag of %v in %s-%d", g.name, lag, p.topic, p.index)
			}
		}
	}
	return nil
}

// auditCounters demands that no process, in its present run, has raised an alarm of loss.
func (b *testbed) auditCounters() {
	expectNone := func(name string, m monitor, counters ...string) {
		metrics := m.await(b.t)
		for _, counter := range counters {
			if count := metrics.Sum(counter); count != 0 {
				b.t.Errorf("%s has %s = %v", name, counter, count)
			}
		}
	}
	for _, s := range b.shippers() {
		expectNone(s.name, s.monitor, "millrace_lost_bytes_total", "millrace_lost_batches_total", "millrace_lost_events_total", "millrace_dead_letter_events_total")
	}
	for i, broker := range b.cluster.Brokers {
		expectNone(broker.String(), b.monitors[i], "millrace_broker_lost_ranges_total", "millrace_broker_storage_errors_total")
	}
}

// auditCompaction reads the topic with each broker away in turn, since every replica compacts its own log. That also ends
// the surviving broker's long run, so it comes last.
func (b *testbed) auditCompaction() {
	b.expectTable("with all brokers", b.cluster.Brokers[0])
	for i, away := range b.cluster.Brokers {
		away.Stop()
		b.expectTable(fmt.Sprint("without ", away), b.cluster.Brokers[(i+1)%copies])
		b.cluster.Start()
		b.cluster.AwaitInSync()
	}
}

func (b *testbed) expectTable(when string, witness *agenttest.Broker) {
	var got table
	var records, tombstones int
	agenttest.WaitUntilNil(b.t, "the compacted topic", func() error {
		ctx, cancel := context.WithTimeout(b.t.Context(), agenttest.Patience/3)
		defer cancel()
		got, records, tombstones = table{}, 0, 0
		return testrig.ReadCommitted(ctx, witness.Addr, compactedTopic, func(r *kgo.Record) {
			got.apply(r.Key, r.Value)
			if records++; r.Value == nil {
				tombstones++
			}
		})
	})
	u := b.updater
	b.t.Logf("%s, the compacted topic has %d keys, %d of %d records and %d of %d tombstones", when, len(got), records, u.records, tombstones, u.tombstones)
	if err := got.differsFrom(u.want); err != nil {
		b.t.Errorf("%s: %v", when, err)
	}
	if 2*records >= u.records || 2*tombstones >= u.tombstones {
		b.t.Errorf("%s: compaction has left half of the records or of the tombstones", when)
	}
}
