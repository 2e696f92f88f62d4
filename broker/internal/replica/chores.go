package replica

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/broker/internal/disks"
	"github.com/millrace/millrace/internal/durable"
)

const (
	tendEvery = time.Second

	// firstRetention leaves an operator who started with the wrong settings time to stop.
	firstRetention = 30 * time.Second
)

// restReplicas has a goroutine of its own, so that a long removal or rebuild does not delay it.
func (m *Manager) restReplicas(ctx context.Context) {
	ticker := time.NewTicker(restAfter)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.each(ctx, func(r *Replica) { r.rest(time.Now()) })
		}
	}
}

// maintain does the work that removes or rewrites files, but for compaction, one piece at a time.
func (m *Manager) maintain(ctx context.Context) {
	retainEvery := time.Duration(min(m.config.Settings.RetentionCheckMs, math.MaxInt32)) * time.Millisecond
	retain, tend := time.NewTimer(min(retainEvery, firstRetention)), time.NewTicker(tendEvery)
	defer retain.Stop()
	defer tend.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.sweepDue:
			for _, d := range m.disks {
				if err := m.sweep(d.floor.dir); err != nil {
					m.config.Logger.Error("cannot remove the files of a deleted topic or a moved replica", "error", err)
				}
			}
		case <-tend.C:
			m.each(ctx, func(r *Replica) { r.tend(ctx) })
			m.scrubReplicas(ctx)
		case <-retain.C:
			m.each(ctx, func(r *Replica) { r.enforceRetention(time.Now()) })
			retain.Reset(retainEvery)
		}
	}
}

func (m *Manager) each(ctx context.Context, do func(*Replica)) {
	for _, r := range m.all() {
		if ctx.Err() == nil {
			do(r)
		}
	}
}

// sweep removes the folders of replicas that have moved away, and of topics that the metadata says
// were deleted. A crash halfway is harmless, since each start sweeps.
func (m *Manager) sweep(dir string) error {
	// The folders are listed first, so that the image is new enough to know them all.
	folders, err := disks.TopicFolders(dir)
	h := m.hosting.Load()
	for id, path := range folders {
		switch {
		case h.topics[id].topic != nil:
			moved, _ := fs.Glob(os.DirFS(path), "*"+movedSuffix) // fails only for a bad pattern
			for _, name := range moved {
				err = errors.Join(err, os.RemoveAll(filepath.Join(path, name)))
			}
		case slices.Contains(h.image.DeletedTopics, id):
			err = errors.Join(err, m.config.Disks.Release(m.config.Disks.PartitionsOf(id)...), os.RemoveAll(path), durable.SyncDir(dir))
		default:
			m.config.Logger.Warn("a folder belongs to no topic in the metadata; it is kept, and not served", "path", path)
		}
	}
	return err
}
