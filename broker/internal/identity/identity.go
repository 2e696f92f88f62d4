// Package identity ties a data directory to one broker of one cluster.
package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/millrace/millrace/internal/durable"
)

const (
	fileName = "identity.json"
	version  = 2 // of the directory's whole layout
)

// Identity says whose data a directory holds.
type Identity struct {
	Version     int       `json:"version"`
	BrokerID    int32     `json:"broker_id"`
	DirectoryID uuid.UUID `json:"directory_id"`
	ClusterID   string    `json:"cluster_id"` // empty until the broker has first registered
	Disks       []Disk    `json:"disks,omitempty"`
}

// Disk is a folder that holds partitions. A relative path starts at the data directory.
type Disk struct {
	Path string    `json:"path"`
	ID   uuid.UUID `json:"id"`
}

// Claim returns the identity of dir, and gives it one if it holds none of dataFolders yet.
// It changes nothing in a directory that it refuses.
func Claim(dir string, brokerID int32, dataFolders ...string) (Identity, error) {
	path := filepath.Join(dir, fileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(dir, brokerID, dataFolders)
	}
	if err != nil {
		return Identity{}, err
	}
	// An empty cluster id lets the broker found a new cluster, so damage must not pass for one.
	const absent = "\x00"
	id := Identity{ClusterID: absent}
	switch err := json.Unmarshal(data, &id); {
	case id.Version > version:
		return id, fmt.Errorf("%s was written by a newer release: its format is version %d, and this release reads up to %d", dir, id.Version, version)
	case err != nil:
		return id, fmt.Errorf("%s is damaged: %w", path, err)
	case id.Version < 1 || id.DirectoryID == uuid.Nil:
		return id, fmt.Errorf("%s is damaged: it lacks a version or a directory id", path)
	case id.ClusterID == absent || id.ClusterID == "" && len(id.Disks) > 0:
		return id, fmt.Errorf("%s is damaged: it lacks its cluster id", path)
	case id.BrokerID != brokerID:
		return id, fmt.Errorf("%s holds the data of broker %d, not of broker %d; set id = %d or use another data directory", dir, id.BrokerID, brokerID, id.BrokerID)
	}
	// A process that was killed may have left the file's name, or the directory's, unsynced.
	return id, errors.Join(durable.MkdirAll(dir), durable.SyncDir(dir))
}

// Join records the cluster that the broker has registered with, and the disks that it did so with.
func (id Identity) Join(dir, clusterID string, disks []Disk) error {
	if id.ClusterID == clusterID && slices.Equal(id.Disks, disks) {
		return nil
	}
	id.Version, id.ClusterID, id.Disks = version, clusterID, disks
	return id.save(dir)
}

func create(dir string, brokerID int32, dataFolders []string) (Identity, error) {
	for _, name := range dataFolders {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return Identity{}, fmt.Errorf("%s holds a broker's data but no %s; restore that file or use another data directory", dir, fileName)
		}
	}
	id := Identity{Version: version, BrokerID: brokerID, DirectoryID: uuid.New()}
	if err := durable.MkdirAll(dir); err != nil {
		return id, err
	}
	return id, id.save(dir)
}

func (id Identity) save(dir string) error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, fileName), append(data, '\n'))
}
