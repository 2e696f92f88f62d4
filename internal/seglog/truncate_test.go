package seglog

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestTruncatedEntriesAreNoDamageAndTheirIndexesAreUsedAgain(t *testing.T) {
	const entries = 9 // in files of three
	eachAppender(t, func(t *testing.T, direct bool) {
		for kept := range uint64(entries + 1) {
			dir := t.TempDir()
			f := openWith(t, dir, 100, direct)
			for range entries {
				_, err := f.Append([]byte("old entry"))
				must(t, err)
			}
			must(t, errors.Join(f.Close(), Truncate(dir, kept)))

			f = openWith(t, dir, 100, direct)
			_, err := f.Append([]byte("new entry"))
			must(t, errors.Join(err, f.Close()))
			f = openWith(t, dir, 100, direct)
			reader, last := f.NewReader(Position{}), ""
			for entry, err := reader.Next(); !errors.Is(err, io.EOF); entry, err = reader.Next() {
				must(t, err)
				last = fmt.Sprintf("%d %s", entry.Index, entry.Data)
			}
			if want := fmt.Sprintf("%d new entry", kept+1); last != want || len(f.damage) > 0 {
				t.Errorf("the log ends with %q, want %q; damage: %v", last, want, f.damage)
			}
			must(t, errors.Join(reader.Close(), f.Close()))
		}
	})
}
