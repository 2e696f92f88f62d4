package powercut

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestCutLeavesOnlySyncedContentUnderSyncedNames(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"unsynced tail", "append old 2; fsync old; append old 3", "old=12"},
		{"fdatasync", "append old 2; fdatasync old", "old=12"},
		{"content without a name", "append a x; fsync a", "old=1"},
		{"name without content", "append a x; fsync .", "a= old=1"},
		{"name before content", "append a x; fsync .; fsync a", "a=x old=1"},
		{"unsynced removal", "remove old", "old=1"},
		{"synced removal", "remove old; fsync .", ""},
		{"unsynced replacement", "append a x; fsync a; rename a old", "old=1"},
		{"synced replacement", "append a x; fsync a; rename a old; fsync .", "old=x"},
		{"replacement by unsynced content", "append a x; rename a old; fsync .", "old="},
		{"sync under a new name", "rename old a; append a 2; fsync a", "old=12"},
		{"name used again", "remove old; append old x; fsync old", "old=1"},
		{"directory without a name", "mkdir d; append d/a x; fsync d/a; fsync d", "old=1"},
		{"directory without entries", "mkdir d; append d/a x; fsync d/a; fsync .", "d/ old=1"},
		{"renamed directory", "mkdir d; append d/a x; fsync d/a; fsync d; rename d e; fsync .", "e/ e/a=x old=1"},
		{"removed directory", "mkdir d; append d/a x; fsync d/a; fsync d; fsync .; remove d", "d/ d/a=x old=1"},
		{"half-synced move", "mkdir d; fsync .; rename old d/a; fsync d", "d/ d/a=1 old=1"},
		{"swapped directories", "mkdir d; mkdir d/e; fsync d; fsync .; rename d/e e; rename d e/d; fsync e", "d/ d/e/ old=1"},
		{"links", "link a nowhere; fsync .; remove a; link b old", "a->nowhere old=1"},
		{"sync through a link", "link a old; append a 2; fsync a", "old=12"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDisk(t)
			d.Cut(run(t, d, c.script))
			expect(t, d.dir, c.want)
		})
	}
}

func TestWhatACutLeavesIsDurable(t *testing.T) {
	d := newDisk(t)
	d.Cut(run(t, d, "append a x; fsync a; fsync ."))
	d.Cut(run(t, d, "remove a; append old 2; fsync old"))
	expect(t, d.dir, "a=x old=12")
}

func TestAdoptedChangesOutlastACut(t *testing.T) {
	d := newDisk(t)
	d.Kill(run(t, d, "append a x; remove old"))
	d.Adopt()
	d.Cut(run(t, d, "append a y"))
	expect(t, d.dir, "a=x")
}

func TestKillLeavesUnsyncedDataToTheNextCut(t *testing.T) {
	d := newDisk(t)
	d.Kill(run(t, d, "append old 2; append a x"))
	expect(t, d.dir, "a=x old=12")
	d.Cut(run(t, d, "fsync old"))
	expect(t, d.dir, "old=12")
}

func TestIgnoredFsyncsHaveNoEffect(t *testing.T) {
	d := newDisk(t)
	d.Ignore(regexp.MustCompile(`^old$`))
	d.Cut(run(t, d, "append old 2; fsync old; append a x; fsync a; fsync ."))
	expect(t, d.dir, "a=x old=1")
}

func TestStallHoldsTheProgramInItsFsync(t *testing.T) {
	d := newDisk(t)
	stalled := d.StallAfter(1)
	p := start(t, d, "append old 2; fsync old; append old 3; fsync old; append old 4")
	select {
	case <-stalled:
	case <-p.Done():
		t.Fatalf("the program ran to its end: %s", p.Stderr())
	}
	expect(t, d.dir, "old=123")
	d.Cut(p)
	expect(t, d.dir, "old=12")
	d.Cut(run(t, d, "append old 5; fsync old"))
	expect(t, d.dir, "old=125")
}

func TestFolderBehindALinkIsNotOnTheDisk(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	if err := os.Symlink(elsewhere, filepath.Join(dir, "out")); err != nil {
		t.Fatal(err)
	}
	d := Watch(t, dir)
	d.StallAfter(0)
	d.Cut(run(t, d, "append out/a x; fsync out/a; append out/a y"))
	expect(t, filepath.Join(dir, "out"), "a=xy")
}

func TestLenientCutKeepsSomeOfWhatWasNotSynced(t *testing.T) {
	const cuts = 20
	random := rand.New(rand.NewPCG(1, 1))
	var keptName, keptTail int
	for range cuts {
		d := newDisk(t)
		d.CutLeniently(run(t, d, "append old 2; fsync old; append old 345; mkdir d"), random)
		left := describe(t, d.dir)
		if !strings.Contains(left, "old=12") {
			t.Fatalf("synced content is gone: the folder holds %q", left)
		}
		keptName += strings.Count(left, "d/")
		keptTail += strings.Count(left, "old=12345")
	}
	if keptName%cuts == 0 || keptTail%cuts == 0 {
		t.Errorf("of %d cuts, %d kept the unsynced name and %d the tail; want some, and not all", cuts, keptName, keptTail)
	}
}
