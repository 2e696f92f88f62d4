package replica

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
)

const (
	tendEvery = time.Second

	// firstRetention leaves an operator who started with the wrong settings time to stop.
	firstRetention = 30 * time.Second

	// folderNameBytes of a topic's name leave room for its id in a file name.
	folderNameBytes = 200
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

// maintain does all the work that removes or rewrites files, one piece at a time.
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
			if err := m.sweep(); err != nil {
				m.config.Logger.Error("cannot remove the files of a deleted topic", "error", err)
			}
		case <-tend.C:
			m.each(ctx, func(r *Replica) { r.tend(ctx) })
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

// sweep removes the folders of topics that the metadata says were deleted. A crash halfway is
// harmless, since each start sweeps.
func (m *Manager) sweep() error {
	// The folders are listed first, so that the image is new enough to know them all.
	folders, err := os.ReadDir(m.config.Dir)
	m.mu.RLock()
	image := m.image
	m.mu.RUnlock()
	live := make(map[string]bool, len(image.Topics))
	for _, topic := range image.Topics {
		live[folderName(topic)] = true
	}
	for _, folder := range folders {
		path := filepath.Join(m.config.Dir, folder.Name())
		id, notOurs := uuid.Parse(strings.TrimPrefix(filepath.Ext(path), "."))
		switch {
		case notOurs != nil || live[folder.Name()]:
		case slices.Contains(image.DeletedTopics, id):
			err = errors.Join(err, os.RemoveAll(path), durable.SyncDir(m.config.Dir))
		default:
			m.config.Logger.Warn("a folder belongs to no topic in the metadata; it is kept, and not served", "path", path)
		}
	}
	return err
}

// folderName has the id, which owns the data, and the name, which is for people.
func folderName(topic *metadata.Topic) string {
	return topic.Name[:min(len(topic.Name), folderNameBytes)] + "." + topic.ID.String()
}
