// Package disks looks after the folders that hold a broker's partitions. It tells a disk that is new
// from one that is not mounted, since to take the second for empty would lose acknowledged records.
package disks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/identity"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/takeover"
)

const (
	// DefaultFolder is the one in the data directory, for a broker without log.dirs.
	DefaultFolder = "topics"

	labelFile      = "disk.json"
	kafkaLabelFile = "meta.properties"
	replacedFile   = "replaced" // the operator's word that a disk's data is gone for good
)

// label is the content of labelFile.
type label struct {
	DirectoryID uuid.UUID `json:"directory_id"` // of the broker's data directory
	DiskID      uuid.UUID `json:"disk_id"`
}

// Set is a broker's folders.
type Set struct {
	Dirs []string
	// Partitions says which folder held each partition at the start.
	Partitions map[metadata.PartitionID]string
	// Lost holds the partitions that had a folder, and have none.
	Lost []metadata.PartitionID

	dataDir string
	owner   identity.Identity
	labels  map[string]label
	locks   []*flock.Flock
	// unlisted has the folders of the partitions that were found, and are not in heldFolder.
	unlisted map[metadata.PartitionID]string
}

// Inspect checks dirs, or else the default folder, against those that the broker had. It changes nothing.
// It locks those that have a label before it looks into them. The caller must Close the set.
func Inspect(dataDir string, owner identity.Identity, dirs []string) (*Set, error) {
	s := &Set{
		Dirs: dirs, Partitions: map[metadata.PartitionID]string{},
		dataDir: dataDir, owner: owner, labels: map[string]label{}, unlisted: map[metadata.PartitionID]string{},
	}
	if len(dirs) == 0 {
		s.Dirs = []string{filepath.Join(dataDir, DefaultFolder)}
	}
	if err := s.inspect(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Set) inspect() error {
	present := map[uuid.UUID]string{}
	for _, dir := range s.Dirs {
		if _, err := os.Stat(filepath.Join(dir, kafkaLabelFile)); err == nil {
			return fmt.Errorf("%s holds %s, and so is Apache Kafka's, whose files this broker can't read; name another folder in log.dirs", dir, kafkaLabelFile)
		}
		l, err := s.readLabel(dir)
		if err != nil {
			return err
		}
		if other := present[l.DiskID]; other != "" && l.DiskID != uuid.Nil {
			return fmt.Errorf("%s and %s are the same folder, or copies of one; name only one in log.dirs", other, dir)
		}
		s.labels[dir], present[l.DiskID] = l, dir
		if err := s.findPartitions(dir); err != nil {
			return err
		}
	}
	known := s.owner.Disks
	if known == nil {
		known = []identity.Disk{{Path: DefaultFolder}} // it may hold partitions without a label
	}
	for _, disk := range known {
		if disk.ID == uuid.Nil && slices.Contains(s.Dirs, s.resolve(disk.Path)) || disk.ID != uuid.Nil && present[disk.ID] != "" {
			continue
		}
		if err := s.explainAbsence(disk); err != nil {
			return err
		}
	}
	return s.findLost()
}

func (s *Set) findPartitions(dir string) error {
	if s.labels[dir] != (label{}) {
		if err := s.lock(dir); err != nil {
			return err
		}
	}
	err := listPartitions(dir, s.unlisted)
	for id := range s.unlisted {
		s.Partitions[id] = cmp.Or(s.Partitions[id], dir)
	}
	return err
}

func (s *Set) lock(dir string) error {
	lock := folderLock(dir)
	if locked, err := takeover.Lock(lock); err != nil || !locked {
		return errors.Join(err, fmt.Errorf("another broker uses %s, or log.dirs names it twice", dir))
	}
	s.locks = append(s.locks, lock)
	return nil
}

// resolve and relative keep a data directory movable.
func (s *Set) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dataDir, path)
}

func (s *Set) relative(dir string) string {
	if path, err := filepath.Rel(s.dataDir, dir); err == nil && filepath.IsLocal(path) {
		return path
	}
	return dir
}

// readLabel returns the zero label for a folder that has none.
func (s *Set) readLabel(dir string) (l label, err error) {
	path := filepath.Join(dir, labelFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	switch {
	case err != nil:
		return l, fmt.Errorf("read %s: %w", path, err)
	case l.DirectoryID != s.owner.DirectoryID:
		return l, fmt.Errorf("%s belongs to another data directory than %s; restore that one, or empty the folder, or take it out of log.dirs", dir, s.dataDir)
	}
	return l, nil
}

// explainAbsence refuses to do without a disk, unless the operator has given it up.
func (s *Set) explainAbsence(disk identity.Disk) error {
	dir := s.resolve(disk.Path)
	if slices.Contains(s.Dirs, dir) {
		if _, err := os.Stat(filepath.Join(dir, replacedFile)); err != nil {
			return fmt.Errorf("%s is not the folder that held this broker's partitions; mount or restore that, or, if its data is gone for good, create an empty file named %q there", dir, replacedFile)
		}
		return nil
	}
	left := map[metadata.PartitionID]string{}
	if err := listPartitions(dir, left); err == nil && len(left) > 0 {
		return fmt.Errorf("%s holds %d partitions and is not in log.dirs; name it there, or move each TOPIC.ID/PARTITION to the same place in a folder that is", dir, len(left))
	}
	return nil
}

// Claim creates, locks and labels the folders that have no label.
func (s *Set) Claim() error {
	inspected := maps.Clone(s.labels)
	for _, dir := range s.Dirs {
		if err := durable.MkdirAll(dir); err != nil {
			return err
		}
		if inspected[dir] != (label{}) {
			continue
		}
		if err := s.lock(dir); err != nil {
			return err
		}
		s.labels[dir] = label{s.owner.DirectoryID, uuid.New()}
		data, err := json.Marshal(s.labels[dir])
		if err := errors.Join(err, durable.WriteFile(filepath.Join(dir, labelFile), data)); err != nil {
			return err
		}
	}
	if err := durable.MkdirAll(filepath.Join(s.dataDir, heldFolder)); err != nil {
		return err
	}
	return s.holdFound()
}

// Adopt returns the list of disks for the broker's identity.
func (s *Set) Adopt() (disks []identity.Disk) {
	for _, dir := range s.Dirs {
		disks = append(disks, identity.Disk{Path: s.relative(dir), ID: s.labels[dir].DiskID})
	}
	return disks
}

// ForgetLosses must wait until the controller knows of them, and the list from Adopt is saved.
func (s *Set) ForgetLosses() error {
	for _, dir := range s.Dirs {
		_ = os.Remove(filepath.Join(dir, replacedFile)) // there seldom is one
	}
	return s.Release(s.Lost...)
}

// Close unlocks the folders.
func (s *Set) Close() (err error) {
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
