package deadletter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/durable"
)

// blockBytes is the least that a file takes on disk, so the limit in bytes bounds their number too.
const blockBytes = 4096

// Writer adds letters to a store, up to a limit. It is safe for concurrent use.
type Writer struct {
	store    Store
	maxBytes atomic.Int64

	mu sync.Mutex
	// heldBytes may be too high, since commands remove letters unseen. It is counted again before it
	// causes a refusal. Queued letters don't count, or a full store could never be replayed. It changes under mu.
	heldBytes atomic.Int64
	// freshUntil is when Refresh next counts.
	freshUntil time.Time
	// places is nil until a letter of a stream is added.
	places places
}

// NewWriter prepares the store. The caller holds the data directory's lock.
func (s Store) NewWriter(maxBytes int64) (*Writer, error) {
	held := filepath.Join(s.dir, heldDir)
	// Both folders are made now, so that they belong to the agent's user and not to an operator's.
	if err := errors.Join(durable.MkdirAll(held), durable.MkdirAll(filepath.Join(s.dir, queuedDir))); err != nil {
		return nil, err
	}
	w := &Writer{store: s}
	w.Resize(maxBytes)
	return w, errors.Join(durable.RemoveTemporaries(held), w.recount())
}

// Resize sets the limit. Letters beyond it stay.
func (w *Writer) Resize(maxBytes int64) { w.maxBytes.Store(maxBytes) }

// Fill returns the bytes of the held letters, and the limit. It never waits.
func (w *Writer) Fill() (usedBytes, limitBytes int64) { return w.heldBytes.Load(), w.maxBytes.Load() }

// Refresh lets Fill see what commands have removed. However often it is called, it takes a small part of the time.
func (w *Writer) Refresh() {
	const restPerWork = 50
	if !w.mu.TryLock() {
		return
	}
	defer w.mu.Unlock()
	if began := time.Now(); !began.Before(w.freshUntil) {
		_ = w.recount() // the old figure stays
		w.freshUntil = time.Now().Add(restPerWork * time.Since(began))
	}
}

// Add stores a letter durably and returns its id. An empty store takes a letter of any size. Unless the
// letter has a key, events that a held letter has, at the same place in their stream, are left out.
func (w *Writer) Add(letter Letter) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if letter.Key != "" || letter.Events.Stream() == "" || letter.Events.Len() == 0 {
		return w.write(letter)
	}
	if w.places == nil {
		files, err := w.store.Held()
		if err != nil {
			return "", err
		}
		w.places = readPlaces(files)
	}
	held := filepath.Join(w.store.dir, heldDir)
	missing, holder := w.places.missing(held, letter)
	if len(missing) == 0 {
		return holder, durable.SyncDir(held) // the run that stored it may have ended before that
	}
	letter.Events = letter.Events.Select(missing...)
	defer letter.Events.Release()
	id, err := w.write(letter)
	if err == nil {
		w.places.add(id, letter)
	}
	return id, err
}

func (w *Writer) write(letter Letter) (string, error) {
	data, err := letter.encode()
	if err != nil {
		return "", err
	}
	id, bytes := letter.id(), onDisk(int64(len(data)))
	path := filepath.Join(w.store.dir, heldDir, id)
	if _, err := os.Lstat(path); err == nil {
		bytes = 0 // it takes its own place
	} else if err := w.checkRoom(bytes); err != nil {
		return "", err
	}
	if err := durable.WriteFile(path, data); err != nil {
		return "", err
	}
	w.heldBytes.Add(bytes)
	return id, nil
}

func (w *Writer) checkRoom(bytes int64) error {
	fits := func() bool {
		used, limit := w.Fill()
		return used == 0 || used+bytes <= limit
	}
	if fits() {
		return nil
	}
	if err := w.recount(); err != nil || fits() {
		return err
	}
	return fmt.Errorf("the dead-letter store is full at %s: replay or purge it with 'agent dead-letter', or raise its max_size",
		bytesize.Format(w.maxBytes.Load()))
}

func (w *Writer) recount() error {
	files, err := w.store.Held()
	if err != nil {
		return err
	}
	var bytes int64
	w.places.keepOnly(files)
	for _, f := range files {
		bytes += onDisk(f.info.Size())
	}
	w.heldBytes.Store(bytes)
	return nil
}

func onDisk(bytes int64) int64 { return (bytes + blockBytes - 1) / blockBytes * blockBytes }
