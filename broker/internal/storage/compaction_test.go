package storage_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/cleaner"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/storage"
)

func TestCompactionKeepsTheLastValueOfEachKeyThroughRollsRestartsAndCrashes(t *testing.T) {
	root := t.TempDir()
	steps := rapid.SampledFrom(strings.Fields("write write write write commit commit elect wait compact compact crash restart truncate forget"))
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		c := newCompacted(t, filepath.Join(dir, "log"))
		defer func() { c.must(errors.Join(c.log.Close(), os.RemoveAll(dir))) }()
		c.keysBytes = rapid.SampledFrom([]int64{1 << 20, 300}).Draw(t, "memory")
		c.topic.SegmentBytes = rapid.SampledFrom([]int64{1 << 20, 400}).Draw(t, "segment.bytes")
		for _, step := range rapid.SliceOfN(steps, 8, 16).Draw(t, "steps") {
			c.step(t, step)
			c.flush()
			c.check()
		}
		c.seal()
		for range 2 { // the first gives tombstones their horizon
			c.nowMs += c.topic.Cleanup.TombstoneMs
			c.compact()
		}
		c.check()
		if got, want := len(c.read()), len(table(c.written, math.MaxInt64)); got != want {
			t.Fatalf("%d records are left for %d keys", got, want)
		}
	})
}

func (c *compacted) step(t *rapid.T, step string) {
	switch step {
	case "write":
		pair := rapid.SampledFrom([]string{"a=1", "a=", "a", "b=2", "b", "c=3", "c=" + strings.Repeat("long", 5000), "d=4", "e=5", "e", "=no name", ""})
		for _, pairs := range rapid.SliceOfN(rapid.SliceOfN(pair, 1, 3), 1, 4).Draw(t, "batches") {
			c.put(pairs...)
		}
		if rapid.IntRange(0, 3).Draw(t, "roll") < 3 {
			c.roll()
		}
	case "commit":
		c.state.Commit(c.state.End() - rapid.Int64Range(0, 4).Draw(t, "uncommitted"))
	case "elect":
		c.epoch++
	case "wait":
		c.nowMs += 60
	case "compact":
		c.state.Commit(c.state.End())
		c.compactOnce()
	case "crash":
		c.compactAndCrash(t)
	case "restart":
		c.close()
		c.open()
	case "truncate":
		c.truncate(rapid.Int64Range(c.state.HighWatermark(), c.state.End()).Draw(t, "cut"))
	case "forget":
		c.close()
		name := rapid.SampledFrom([]string{"cleaned", "checkpoint", "start", "index"}).Draw(t, "file")
		for _, path := range c.glob("*/" + name) {
			c.must(os.Remove(path))
		}
		c.open()
	}
}

func (c *compacted) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.dir, pattern))
	c.must(err)
	return paths
}

func (c *compacted) truncate(offset int64) {
	c.must(c.log.Truncate(offset))
	c.open()
	c.written = c.written[:c.state.End()]
}

// compactAndCrash goes on from what a crash before or after one of a pass's renames would leave.
func (c *compacted) compactAndCrash(t *rapid.T) {
	images := c.imagesOfAPass()
	if len(images) > 0 {
		c.close()
		c.dir = rapid.SampledFrom(images).Draw(t, "image")
		c.open()
	}
}

func (c *compacted) imagesOfAPass() (images []string) {
	storage.AroundRenames(func() {
		image, err := os.MkdirTemp(filepath.Dir(c.dir), "")
		c.must(errors.Join(err, os.CopyFS(image, os.DirFS(c.dir))))
		images = append(images, image)
	})
	defer storage.AroundRenames(nil)
	c.compactOnce()
	return images
}

func startCompacted(t *testing.T) *compacted {
	c := newCompacted(t, filepath.Join(t.TempDir(), "log"))
	t.Cleanup(c.close)
	return c
}

func TestACrashAtEachStepOfPublishingLeavesTheOldSegmentsOrTheNew(t *testing.T) {
	c := startCompacted(t)
	for range 3 {
		c.put("a=1", "b=2")
		c.seal()
	}
	images := c.imagesOfAPass()
	if len(images) != 10 {
		t.Fatalf("there are %d images, want two for each of five renames", len(images))
	}
	for i, image := range images {
		c.close()
		c.dir = image
		c.open()
		folders := 2
		if c.check(); i == 0 {
			folders = 4
			c.expectOffsets(0, 1, 2, 3, 4, 5)
		} else {
			c.expectOffsets(4, 5)
		}
		if left := c.glob("0*"); len(left) != folders || c.state.HighWatermark() != 6 {
			t.Errorf("image %d has the high watermark %d, and the folders %v", i, c.state.HighWatermark(), left)
		}
	}
}

func TestATombstoneStaysForItsTimeFromItsFirstCompaction(t *testing.T) {
	c := startCompacted(t)
	c.put("a=1", "b=2", "a")
	c.seal()
	c.nowMs += 1000
	c.compact()
	c.close()
	c.nowMs += 99
	c.open()
	if c.compactOnce() {
		t.Error("a pass was made with nothing to do")
	}
	c.expectOffsets(1, 2)
	c.nowMs++
	c.compact()
	c.expectOffsets(1)
}

func TestALogKnowsHowFarItLacksTombstonesUntilItIsEmptied(t *testing.T) {
	c := startCompacted(t)
	expectAfterRestart := func(want int64) {
		t.Helper()
		if c.open(); c.state.Purged() != want {
			t.Errorf("tombstones may be missing below offset %d, want %d", c.state.Purged(), want)
		}
	}
	c.put("a=1", "a", "b=2")
	c.seal()
	c.compact()
	c.close()
	expectAfterRestart(0)
	c.nowMs += c.topic.Cleanup.TombstoneMs
	c.compact()
	c.close()
	expectAfterRestart(2)
	c.must(c.log.Reset(0, -1))
	expectAfterRestart(0)
}

func TestAFollowerOfACompactedLogKnowsItsProducers(t *testing.T) {
	c := startCompacted(t)
	for sequence := range int32(8) {
		c.append(batchtest.Keyed(c.nowMs, "a=1").From(7, 0, sequence))
	}
	c.put("a=2")
	c.seal()
	c.compact()
	c.expectOffsets(8)
	follower, batches := partition.New(), c.batches()
	for _, b := range batches {
		follower.Appended(b, 0)
	}
	place, repeat, err := follower.Admit(batchtest.Keyed(c.nowMs, "a=1").From(7, 0, 3).Bytes(), 0)
	if err != nil || !repeat || place.BaseOffset != 3 || len(batches) != 7 {
		t.Errorf("in %d batches, a repeat gets %v, %t, %v", len(batches), place, repeat, err)
	}

	c.state.ExpireProducers(c.nowMs)
	c.put("b=3")
	c.seal()
	c.compact()
	if batches := c.batches(); len(batches) != 3 || !batches[0].IsFiller() {
		t.Errorf("%d batches are left, want one filler and two records", len(batches))
	}
}

func TestASegmentWithNothingToDropIsNotWrittenAgain(t *testing.T) {
	c := startCompacted(t)
	c.put("a=1", "b=2")
	c.seal()
	before := c.glob("0*")
	if !c.compactOnce() || c.compactOnce() || !slices.Equal(c.glob("0*"), before) {
		t.Errorf("the segments %v became %v, or the passes were not one", before, c.glob("0*"))
	}
}

func TestSegmentsLargerThanOneReadAreCompacted(t *testing.T) {
	c := startCompacted(t)
	c.topic.SegmentBytes, c.keysBytes = 1<<30, 5000
	for i := range 300 {
		c.put(fmt.Sprintf("%d=%s", i%150, strings.Repeat("x", 10_000)))
	}
	c.seal()
	c.compact()
	if c.check(); len(c.read()) != 150 {
		t.Errorf("%d records are left for 150 keys", len(c.read()))
	}
}

func TestLostBatchesAreCompactedOverOnlyInTheOnlyReplica(t *testing.T) {
	c := startCompacted(t)
	for _, pair := range []string{"a=1", "b=2", "a=3"} {
		c.put(pair)
		c.seal()
	}
	c.close()
	c.must(os.RemoveAll(c.glob("0*")[1]))
	c.open()
	c.state.Commit(3)
	pass, _ := c.pass()
	if _, err := pass.Run(); !errors.Is(err, cleaner.HoleError{Hole: storage.Hole{From: 1, To: 2}}) || len(c.glob("0*-0")) != 3 {
		t.Errorf("the pass returned %v, and left %v", err, c.glob("0*"))
	}
	c.alone = true
	c.compact()
	c.close()
	c.open()
	c.expectOffsets(2)
}

func TestAPassGivesWayToRetentionACutAndRemoval(t *testing.T) {
	for name, change := range map[string]func(*compacted){
		"retention": func(c *compacted) { c.must(c.log.DropOldest()) },
		"a cut":     func(c *compacted) { c.truncate(1) },
		"removal":   func(c *compacted) { c.must(errors.Join(c.log.Close(), os.RemoveAll(c.dir))) },
	} {
		for moment := 1; moment <= 3; moment++ { // before the keys are read, the draft is written, and it is published
			c := startCompacted(t)
			for range 2 {
				c.put("a=1")
				c.seal()
			}
			pass, _ := c.pass()
			calls, replace := 0, pass.Replace
			pass.Proceed = func() error {
				if calls++; calls == moment {
					change(c)
				}
				return nil
			}
			pass.Replace = func(d *storage.Draft) error { return errors.Join(pass.Proceed(), replace(d)) }
			_, err := pass.Run()
			if _, gone := os.Stat(c.dir); !errors.Is(err, storage.ErrRetired) || len(c.glob("*-1*")) > 0 || (gone == nil) == (name == "removal") {
				t.Errorf("after %s at moment %d, the pass returned %v and left %v", name, moment, err, c.glob("*"))
			}
		}
	}
}

func TestAViewFromBeforeCompactionIsRetired(t *testing.T) {
	c := startCompacted(t)
	c.put("a=1", "a=2")
	c.seal()
	view := c.log.View(2)
	c.compact()
	if err := view.Read(0, func(records.Batch) bool { return true }); !errors.Is(err, storage.ErrRetired) {
		t.Errorf("the read returned %v", err)
	}
}
