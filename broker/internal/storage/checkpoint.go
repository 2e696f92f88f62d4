package storage

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/internal/durable"
)

// A segment has up to three checkpoints.
const (
	startFile      = "start"      // before its first batch: what earlier segments leave behind
	checkpointFile = "checkpoint" // the latest; it covers the whole segment once there is a next
	previousFile   = "previous"   // the one before, so that a cut just below the latest needs no long scan
)

var checkpointFormat = envelope.Format{Magic: "MRCP", Version: 2}

// checkpoint is all that a scan of a segment would yield up to some batch.
type checkpoint struct {
	checkpointHeader
	state []byte // the partition's snapshot
}

type checkpointHeader struct {
	Summary     summary
	IndexPoints int64
	Aborts      int64 // from version 2
}

func (s *segment) writeCheckpoint(name string, upTo summary, state []byte) error {
	points, err := s.index.persist(upTo.LastEntry)
	if err != nil {
		return err
	}
	aborts, err := s.aborts.persist(upTo.End)
	if err != nil {
		return err
	}
	payload, err := binary.Append(nil, binary.BigEndian, checkpointHeader{upTo, points, aborts})
	if err != nil {
		return err
	}
	if name == checkpointFile {
		_ = os.Rename(filepath.Join(s.dir, name), filepath.Join(s.dir, previousFile)) // it only saves time
	}
	return durable.WriteFile(filepath.Join(s.dir, name), checkpointFormat.Wrap(append(payload, state...)))
}

func (s *segment) readCheckpoint(name string) (checkpoint, error) {
	var c checkpoint
	path := filepath.Join(s.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	payload, err := checkpointFormat.Unwrap(data)
	if err != nil {
		return c, fmt.Errorf("read %s: %w", path, err)
	}
	if at := binary.Size(c.checkpointHeader) - 8; envelope.VersionOf(data) == 1 && len(payload) >= at {
		payload = slices.Insert(payload, at, make([]byte, 8)...) // no aborts
	}
	n, err := binary.Decode(payload, binary.BigEndian, &c.checkpointHeader)
	if err != nil {
		return c, fmt.Errorf("read %s: %w", path, err)
	}
	if entries := c.Summary.LastEntry; uint64(c.IndexPoints) > min(entries, maxIndexPoints) || uint64(c.Aborts) > entries {
		return c, fmt.Errorf("read %s: it counts more than a segment holds: %w", path, envelope.ErrDamaged)
	}
	c.state = payload[n:]
	return c, nil
}
