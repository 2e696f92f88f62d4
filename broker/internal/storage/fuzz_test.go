package storage

import (
	"bytes"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/internal/mangle"
)

// FuzzPartitionRecovery damages a log with every kind of side file. If it opens, it must give only batches
// that were written, in order, and all of them unless their own files were hit.
func FuzzPartitionRecovery(f *testing.F) {
	files, written := fuzzedLog(f)
	files.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte, reseal bool) {
		mangle.Watch(t)
		dir, edited := mangle.TempDir(t), files.Edit(script, reseal)
		edited.Write(t, dir)
		batchesIntact := !reseal && !slices.ContainsFunc(files, func(f mangle.File) bool {
			name := filepath.Base(f.Path)
			return (name[0] == '0' || strings.HasPrefix(name, "format")) && !files.Intact(edited, f.Path)
		})
		log, state, err := Open(dir, quiet, 1)
		if err != nil {
			if batchesIntact {
				t.Fatalf("a side file keeps the log shut: %v", err)
			}
			return
		}
		defer log.Close()
		view, rest, count := log.View(state.SyncedEnd()), written, 0
		err = view.Read(0, func(b records.Batch) bool {
			at := slices.IndexFunc(rest, func(w records.Batch) bool { return bytes.Equal(w, b) })
			if at < 0 && !reseal {
				t.Fatalf("the batch at offset %d was never written there", b.BaseOffset())
			}
			rest, count = rest[at+1:], count+1
			return true
		})
		if batchesIntact && (err != nil || count != len(written)) {
			t.Fatalf("read %d of %d batches: %v", count, len(written), err)
		}
		for _, w := range written {
			var found int64 = -1
			_, err := view.ReadUnbroken(w.BaseOffset(), func(b records.Batch) bool { found = b.BaseOffset(); return false })
			if batchesIntact && (err != nil || found != w.BaseOffset()) {
				t.Fatalf("a search for offset %d finds %d: %v", w.BaseOffset(), found, err)
			}
		}
		if aborts, err := view.Aborts(0, state.SyncedEnd()); batchesIntact && err == nil && len(aborts) != 2 {
			t.Fatalf("the aborts are %v", aborts)
		}
		if err := errors.Join(view.ReadSince(0, 5, func(records.Batch) bool { return true }), view.RepairIndexes(t.Context())); batchesIntact && err != nil {
			t.Fatal(err)
		}
	})
}

// fuzzedLog has a sealed segment and an open one, each with an index and an aborted transaction.
func fuzzedLog(f *testing.F) (_ mangle.Files, written []records.Batch) {
	m := newModel(f, filepath.Join(mangle.TempDir(f), "0"))
	for producer := range int64(2) {
		m.roll()
		m.append(producer+1, 17<<10)
		m.flush(0)
		for _, b := range []records.Batch{
			batchtest.New(3, "aborted").InTransaction(producer, 0, 0).Bytes(),
			records.Marker{ProducerID: producer}.Batch(4),
			batchtest.New(5, "idempotent").From(7, 0, int32(producer)).Bytes(),
		} {
			b.Stamp(m.state.End(), 0)
			must(f, m.log.Append(b, 1))
		}
		m.flush(0)
	}
	m.append(6, 10)
	m.flush(math.MaxInt64)
	must(f, errors.Join(m.log.DeleteBefore(1), m.log.PurgeBefore(1)))
	must(f, m.log.View(m.state.SyncedEnd()).Read(0, func(b records.Batch) bool {
		written = append(written, bytes.Clone(b))
		return true
	}))
	defer m.log.Close()
	return mangle.Read(f, m.dir), written
}
