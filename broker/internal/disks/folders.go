package disks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// folderNameBytes of a topic's name leave room for its id in a file name.
const folderNameBytes = 200

// PartitionFolder returns where a partition lives within a disk's folder. The topic's id owns the
// data; its name is for people.
func PartitionFolder(topic *metadata.Topic, index int) string {
	return filepath.Join(topic.Name[:min(len(topic.Name), folderNameBytes)]+"."+topic.ID.String(), strconv.Itoa(index))
}

// TopicFolders returns the paths of the topics in a disk's folder.
func TopicFolders(dir string) (map[uuid.UUID]string, error) {
	entries, err := os.ReadDir(dir)
	folders := map[uuid.UUID]string{}
	for _, entry := range entries {
		if id, err := uuid.Parse(strings.TrimPrefix(filepath.Ext(entry.Name()), ".")); err == nil {
			folders[id] = filepath.Join(dir, entry.Name())
		}
	}
	return folders, err
}

// listPartitions adds the partitions in a disk's folder, which need not exist, to found, each with its own folder.
func listPartitions(dir string, found map[metadata.PartitionID]string) error {
	topics, err := TopicFolders(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for topic, folder := range topics {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			index, err := strconv.ParseInt(entry.Name(), 10, 32)
			if err != nil {
				continue
			}
			path := filepath.Join(folder, entry.Name())
			if files, err := os.ReadDir(path); err != nil {
				return err
			} else if len(files) == 0 {
				continue
			}
			id := metadata.PartitionID{Topic: topic, Index: int32(index)}
			if other, twice := found[id]; twice {
				return fmt.Errorf("the partition in %s is in %s too; move aside the copy that is out of date, whose files are the older", path, other)
			}
			found[id] = path
		}
	}
	return nil
}
