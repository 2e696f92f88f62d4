package seglog

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func readFile(t fataler, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func appendBytes(t fataler, path string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(path, append(readFile(t, path), data...), 0o600))
}

// image is a closed log of one file, to be copied with changes.
type image struct {
	formatName string
	content    []byte
	positions  []Position
}

// newImage commits groups of so many entries each.
func newImage(t *testing.T, groups ...int) image {
	f := open(t, t.TempDir(), 0)
	var positions []Position
	for _, count := range groups {
		positions = append(positions, f.commit(count)...)
	}
	must(t, f.Close())
	return image{filepath.Base(f.formatPath()), readFile(t, f.path(1)), positions}
}

func (im image) openWith(t *testing.T, content []byte, mark uint64) *fixture {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, im.formatName), encodeMark(mark), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "00000000000000000001"), content, 0o600))
	f := open(t, dir, 0)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func TestTornTailIsCutAtEveryOffset(t *testing.T) {
	im := newImage(t, 3, 1)
	start := int(im.positions[3].Offset)
	for cut := start; cut < len(im.content); cut++ {
		for _, zeros := range []int{0, 5000} {
			torn := append(slices.Clone(im.content[:cut]), make([]byte, zeros)...)
			f := im.openWith(t, torn, 3)
			f.expect(Position{}, 1, 2, 3)
			f.commit(1)
			f.expect(Position{}, 1, 2, 3, 4)
			if len(torn) == start && len(f.damage) == 0 {
				continue
			}
			if len(f.damage) != 1 || !f.damage[0].Torn || !bytes.Equal(readFile(t, f.damage[0].SavedAs), torn[start:]) {
				t.Fatalf("cut at %d with %d zeros: %v", cut, zeros, f.damage)
			}
		}
	}
}

func TestFlippedByteCostsAtMostItsEntry(t *testing.T) {
	im := newImage(t, 1, 3) // no later entry vouches for the last three; the mark does
	for at := range im.content {
		hit := im.positions[0]
		for _, p := range im.positions {
			if p.Offset <= int64(at) {
				hit = p
			}
		}
		want := indexes(1, 5)
		var lost uint64
		if int64(at)-hit.Offset >= prefixBytes(headerBytes+len(payload(hit.Index))) {
			want, lost = slices.Delete(want, int(hit.Index-1), int(hit.Index)), 1
		}
		flipped := slices.Clone(im.content)
		flipped[at] ^= 0x80 >> (at % 8)
		f := im.openWith(t, flipped, 4)
		f.commit(1)
		f.expect(Position{}, want...)
		if len(f.damage) != 1 || f.damage[0].Torn || f.damage[0].Entries != lost || f.damage[0].SavedAs == "" {
			t.Fatalf("byte %d: %v", at, f.damage)
		}
	}
}

func TestLaterEntriesVouchWhenTheMarkIsLost(t *testing.T) {
	im := newImage(t, 2, 1)
	flipped := slices.Clone(im.content)
	flipped[im.positions[1].Offset+40] ^= 1
	im.openWith(t, flipped, 0).expect(Position{}, 1, 3)
}

func TestHoleInAnUnsyncedTailCutsWhatFollows(t *testing.T) {
	im := newImage(t, 1, 3)
	holed := slices.Clone(im.content)
	clear(holed[im.positions[2].Offset:im.positions[3].Offset])
	f := im.openWith(t, holed, 1)
	f.expect(Position{}, 1, 2)
	if len(f.damage) != 1 || !f.damage[0].Torn {
		t.Errorf("damage: %v", f.damage)
	}
}

func TestIndexesOfLostEntriesAreNotUsedAgain(t *testing.T) {
	im := newImage(t, 4)
	f := im.openWith(t, im.content[:im.positions[2].Offset], 4)
	f.commit(1)
	f.expect(Position{}, 1, 2, 5)
	if len(f.damage) != 1 || f.damage[0].FirstIndex != 3 || f.damage[0].Entries != 2 {
		t.Errorf("damage: %v", f.damage)
	}
}

func TestAnotherLogInsideAnEntryIsNotTakenForEntries(t *testing.T) {
	inner := newImage(t, 5)
	dir := t.TempDir()
	f := open(t, dir, 0)
	_, err := f.Append(inner.content)
	must(t, err)
	f.commit(1)
	must(t, f.Close())
	content := readFile(t, f.path(1))
	content[5] ^= 1
	must(t, os.WriteFile(f.path(1), content, 0o600))
	f = open(t, dir, 0)
	defer f.Close()
	f.expect(Position{}, 2)
}

func TestReaderSkipsSealedFilesThatAreShortOrMissing(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	defer f.Close()
	var positions []Position
	for range 3 {
		positions = append(positions, f.add(2)...)
		must(t, f.Seal())
	}
	must(t, os.Truncate(f.path(1), positions[1].Offset+3))
	must(t, os.Remove(f.path(3)))
	for range 2 {
		f.expect(Position{}, 1, 5, 6)
	}
	if len(f.damage) != 2 || f.damage[0].Entries != 1 || f.damage[1].Entries != 2 {
		t.Errorf("damage: %v", f.damage)
	}
}

func TestDamageAfterOpenDoesNotStopWrites(t *testing.T) {
	im := newImage(t, 2)
	f := im.openWith(t, im.content, 2)
	flipped := slices.Clone(im.content)
	flipped[0] ^= 0x10
	must(t, os.WriteFile(f.path(1), flipped, 0o600))
	f.commit(1)
	f.expect(Position{}, 1, 2, 3)
}

func TestInspectChangesNothing(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	defer f.Close()
	f.commit(2)
	appendBytes(t, f.path(1), []byte{200, 1, 'h', 'a', 'l', 'f'})
	before := readFile(t, f.path(1))
	inspected := &fixture{t: t}
	var err error
	inspected.Log, err = Inspect(f.dir, func(d Damage) { inspected.damage = append(inspected.damage, d) })
	must(t, err)
	inspected.expect(Position{}, 1, 2)
	names, err := os.ReadDir(f.dir)
	must(t, err)
	if len(inspected.damage) != 1 || len(names) != 2 || !bytes.Equal(before, readFile(t, f.path(1))) {
		t.Errorf("damage %v; the directory holds %v", inspected.damage, names)
	}
}
