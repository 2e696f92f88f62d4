//go:build linux

package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/seglog"
)

const (
	batchHeaderBytes  = 61
	lastOffsetDeltaAt = 23
)

// batch is a Kafka record batch, as a broker stores it.
type batch []byte

func (b batch) base() int64 { return int64(binary.BigEndian.Uint64(b)) }

func (b batch) end() int64 {
	return b.base() + int64(binary.BigEndian.Uint32(b[lastOffsetDeltaAt:])) + 1
}

// unbrokenEnd returns the first offset that the batches lack.
func unbrokenEnd(batches []batch) (end int64) {
	for _, b := range batches {
		if b.base() != end {
			break
		}
		end = b.end()
	}
	return end
}

// replica is one broker's files of a partition.
type replica struct {
	dataDir string
	partition
}

// segments returns their folders, oldest first.
func (r replica) segments() []string {
	dirs, _ := filepath.Glob(filepath.Join(r.dataDir, "broker", "topics", r.topic+".*", fmt.Sprint(r.index), "*-0")) // a sound pattern
	return dirs
}

// logFiles returns the files that hold batches, oldest first.
func (r replica) logFiles() (paths []string) {
	for _, dir := range r.segments() {
		files, _ := filepath.Glob(filepath.Join(dir, "[0-9]*"))
		paths = append(paths, files...)
	}
	return paths
}

// read returns the whole batches. If the broker is running, a second try may mend an error.
func (r replica) read() (batches []batch, err error) {
	for _, dir := range r.segments() {
		if batches, err = appendSegment(batches, dir); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func appendSegment(batches []batch, dir string) ([]batch, error) {
	log, err := seglog.Inspect(dir, nil)
	if errors.Is(err, os.ErrNotExist) { // nothing has been written to it
		return batches, nil
	}
	if err != nil {
		return nil, err
	}
	defer log.Close()
	reader := log.NewReader(seglog.Position{})
	defer reader.Close()
	for {
		entry, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return batches, nil
		case err != nil:
			return nil, err
		case len(entry.Data) < batchHeaderBytes:
			return nil, fmt.Errorf("entry %d of %s is too short for a batch", entry.Index, dir)
		}
		batches = append(batches, slices.Clone(entry.Data))
	}
}

// holds returns nil if the replica has every offset below end.
func (r replica) holds(end int64) error {
	batches, err := r.read()
	if has := unbrokenEnd(batches); err == nil && has < end {
		return fmt.Errorf("%v in %s lacks offset %d of the first %d", r.partition, r.dataDir, has, end)
	}
	return err
}

// cutTail takes bytes off the end. Files that lose all are left empty, or go with their segments.
func (r replica) cutTail(bytes int64, removeSegments bool) error {
	for _, path := range slices.Backward(r.logFiles()) {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if bytes <= info.Size() {
			return os.Truncate(path, info.Size()-bytes)
		}
		if bytes -= info.Size(); removeSegments && filepath.Base(path) == fmt.Sprintf("%020d", 1) {
			err = os.RemoveAll(filepath.Dir(path))
		} else {
			err = os.Truncate(path, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flipByte changes one byte in place, and says where.
func (r replica) flipByte(random *rand.Rand) (place string, err error) {
	paths := slices.DeleteFunc(r.logFiles(), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Size() == 0
	})
	if len(paths) == 0 {
		return "", fmt.Errorf("%v has no batches in %s", r.partition, r.dataDir)
	}
	path := paths[random.IntN(len(paths))]
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	at := random.IntN(len(data))
	_, err = file.WriteAt([]byte{data[at] ^ 1<<random.IntN(8)}, int64(at))
	return fmt.Sprintf("byte %d of %d in segment %s", at, len(data), filepath.Base(filepath.Dir(path))), errors.Join(err, file.Close())
}
