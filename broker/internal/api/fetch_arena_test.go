package api

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/buffer"
)

func TestAnArenaKeepsPartitionsApartAndWithinItsPool(t *testing.T) {
	const limit = 128 << 10
	pool := buffer.NewPool(limit)
	rapid.Check(t, func(t *rapid.T) {
		a := arena{pool: pool}
		var lists [3][][]byte
		var want [3][]byte
		for i, size := range rapid.SliceOf(rapid.IntRange(1, 40_000)).Draw(t, "sizes") {
			p, data := rapid.IntRange(0, 2).Draw(t, "partition"), bytes.Repeat([]byte{byte(i)}, size)
			var ok bool
			if lists[p], ok = a.add(lists[p], data); ok {
				want[p] = append(want[p], data...)
			}
		}
		for p := range lists {
			if !bytes.Equal(bytes.Join(lists[p], nil), want[p]) {
				t.Fatalf("partition %d has other bytes than were added", p)
			}
		}
		if held := len(want[0]) + len(want[1]) + len(want[2]); held > limit {
			t.Fatalf("the arena holds %d bytes", held)
		}

		// This needs the whole pool, so it succeeds only if nothing has leaked.
		a.release()
		a.await(t.Context(), 2*limit)
		if _, ok := a.add(nil, make([]byte, 2*limit)); !ok || pool.TryGet(1) != nil {
			t.Fatal("a batch larger than the pool was refused, or did not take all of it")
		}
		a.release()
	})
}
