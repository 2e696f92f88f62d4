package disks

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
)

// heldFolder, in the data directory, has an empty file for each partition that has a folder on some
// disk. Without it, a replica whose folder is gone would pass for one that was never written to,
// and if it were elected the others would cut their logs to match.
const heldFolder = "held"

func (s *Set) heldPath(id metadata.PartitionID) string {
	return filepath.Join(s.dataDir, heldFolder, fmt.Sprintf("%s.%d", id.Topic, id.Index))
}

// findLost compares the list with the folders that were found.
func (s *Set) findLost() error {
	entries, err := os.ReadDir(filepath.Join(s.dataDir, heldFolder))
	for _, entry := range entries {
		topicText, indexText, _ := strings.Cut(entry.Name(), ".")
		topic, badTopic := uuid.Parse(topicText)
		index, badIndex := strconv.ParseInt(indexText, 10, 32)
		if badTopic != nil || badIndex != nil {
			continue
		}
		id := metadata.PartitionID{Topic: topic, Index: int32(index)}
		if delete(s.unlisted, id); s.Partitions[id] == "" {
			s.Lost = append(s.Lost, id)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// PartitionsOf returns those of a topic that had folders at the start.
func (s *Set) PartitionsOf(topic uuid.UUID) (ids []metadata.PartitionID) {
	for id := range s.Partitions {
		if id.Topic == topic {
			ids = append(ids, id)
		}
	}
	return ids
}

// Hold lists partitions whose folders are durable. It must come before any record in them counts.
func (s *Set) Hold(ids ...metadata.PartitionID) error {
	for _, id := range ids {
		file, err := os.OpenFile(s.heldPath(id), os.O_RDONLY|os.O_CREATE, durable.FileMode)
		if err != nil {
			return err
		}
		_ = file.Close() // nothing was written
	}
	return durable.SyncDir(filepath.Join(s.dataDir, heldFolder))
}

// holdFound lists the partitions that have folders and are not listed. A killed process may have left those
// unsynced, and a power cut would then make them pass for lost.
func (s *Set) holdFound() error {
	for _, folder := range s.unlisted {
		topic := filepath.Dir(folder)
		if err := errors.Join(durable.SyncDir(folder), durable.SyncDir(topic), durable.SyncDir(filepath.Dir(topic))); err != nil {
			return err
		}
	}
	return s.Hold(slices.Collect(maps.Keys(s.unlisted))...)
}

// Release takes partitions off the list.
func (s *Set) Release(ids ...metadata.PartitionID) error {
	for _, id := range ids {
		if err := os.Remove(s.heldPath(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.SyncDir(filepath.Join(s.dataDir, heldFolder))
}
