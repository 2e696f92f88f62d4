//go:build linux

package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// damage kills the victim and changes its files. It returns once the broker has mended them.
func (f *fault) damage(change func()) {
	mended := f.mended()
	f.kill(f.victim)
	change()
	f.victim.power.Adopt()
	f.start(f.victim)
	f.await(fmt.Sprintf("%v to mend its replicas", f.victim), mended)
}

// mended returns the condition that the victim is in sync, and holds all that is acknowledged now.
func (f *fault) mended() func() error {
	ends := map[partition]int64{}
	for _, p := range f.partitions {
		ends[p] = f.acknowledgedEnd(p)
	}
	for _, p := range moverOutputs {
		ends[p] = f.ledger.position(franzConsumer, p)
	}
	return func() error {
		if _, err := f.victim.Metadata(); err != nil {
			return err
		}
		for p := range ends {
			if err := (replica{f.victim.DataDir, p}).holds(max(ends[p], f.storedEnd(f.victim, p))); err != nil {
				return err
			}
		}
		return f.cluster.OutOfSync()
	}
}

func (f *fault) acknowledgedEnd(p partition) (end int64) {
	f.with(p, func(t *trace) { end = last(t.acks[pipelinedProducer]).offset + 1 })
	return end
}

func (f *fault) cutTail() {
	f.damage(func() {
		for _, p := range faultrig.Pick(f.random, []partition{f.target}, slices.Concat(f.partitions, moverOutputs)) {
			bytes, remove := 1+f.random.Int64N(faultrig.Pick[int64](f.random, 500, 3*shortSegment)), f.chance()
			f.note("%d bytes of %v, removing segments: %t", bytes, p, remove)
			must(f.t, replica{f.victim.DataDir, p}.cutTail(bytes, remove))
		}
	})
}

// flipByte leaves the damage to be found after a start, or else by a consumer's fetch from the leader.
func (f *fault) flipByte() {
	flip := func() {
		place, err := replica{f.victim.DataDir, f.target}.flipByte(f.fork())
		must(f.t, err)
		f.note("%s", place)
	}
	if f.chance() {
		f.damage(flip)
		return
	}
	f.aimAtLeader()
	flip()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	reader := fmt.Sprint("the reader of fault ", f.number)
	f.consumeWithFranz(ctx, reader, f.target)
	f.awaitClients(reader+" to catch up", f.reading(reader, f.target))
	f.damage(func() {}) // for the case that the lead had moved on, and nobody read the byte
}

func (f *fault) wipe() {
	f.damage(func() {
		entries, err := os.ReadDir(f.victim.DataDir)
		must(f.t, err)
		for _, entry := range entries {
			must(f.t, os.RemoveAll(filepath.Join(f.victim.DataDir, entry.Name())))
		}
	})
}

// fillDisk leaves less than min_free_space, or nothing at all. Small writes still fit into the last
// page of a file, so the fault lasts a while before the others must have taken over.
func (f *fault) fillDisk() {
	free := faultrig.Pick[int64](f.random, 0, 512<<10)
	f.note("%d bytes free", free)
	f.victim.disk.FillLeaving(free)
	f.last(sessionTimeout/2, sessionTimeout)
	f.awaitFailover()
	f.victim.disk.Release()
}
