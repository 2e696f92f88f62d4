// Package deadletter keeps events that can't be delivered, until an operator replays or purges them.
//
// Each letter is a file. Replay is a rename and purge is an unlink, so the commands need no lock and
// work beside a running agent.
package deadletter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/durable"
)

const (
	heldDir   = "held"
	queuedDir = "replay"
)

// Store is the dead letters of one data directory.
type Store struct{ dir string }

// In returns the store of a data directory. It touches nothing.
func In(dataDir string) Store { return Store{filepath.Join(dataDir, "dead-letters")} }

// Exists returns nil if an agent has ever run with the data directory.
func (s Store) Exists() error {
	_, err := os.Stat(s.dir)
	return err
}

// File is a stored letter.
type File struct {
	ID string
	// Queued means that it waits for the agent to send it again.
	Queued bool

	store Store
	path  string
	info  fs.FileInfo
}

// Held lists the letters that wait for an operator, oldest first.
func (s Store) Held() ([]File, error) { return s.list(heldDir) }

// Queued lists the letters that wait for the agent, oldest first.
func (s Store) Queued() ([]File, error) { return s.list(queuedDir) }

func (s Store) list(folder string) ([]File, error) {
	dir := filepath.Join(s.dir, folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		id, _, _ := strings.Cut(entry.Name(), ".")
		info, err := entry.Info()
		switch {
		case id == "" || errors.Is(err, fs.ErrNotExist): // being written, or just moved
		case err != nil:
			return nil, err
		default:
			files = append(files, File{id, folder == queuedDir, s, filepath.Join(dir, entry.Name()), info})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return files, nil
}

// Read returns the letter. The caller releases its events.
func (f File) Read() (Letter, error) {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return Letter{}, err
	}
	letter, err := decode(data)
	if err != nil {
		return Letter{}, fmt.Errorf("%s: %w", f.path, err)
	}
	return letter, nil
}

// Queue asks the agent to send a held letter again.
func (f File) Queue() error {
	// The suffix keeps this request apart from an earlier one that the agent is about to remove.
	return f.move(queuedDir, f.ID+"."+rand.Text())
}

// Hold takes a letter off the queue.
func (f File) Hold() error { return f.move(heldDir, f.ID) }

func (f File) move(folder, name string) error {
	dir := filepath.Join(f.store.dir, folder)
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	if err := os.Rename(f.path, filepath.Join(dir, name)); err != nil {
		return err
	}
	return errors.Join(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(f.path)))
}

// Remove deletes the letter for good.
func (f File) Remove() error {
	if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.SyncDir(filepath.Dir(f.path))
}
