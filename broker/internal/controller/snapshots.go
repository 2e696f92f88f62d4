package controller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
)

var snapshotFormat = envelope.Format{Magic: "MRSN", Version: 4}

// snapshotStore keeps the latest snapshot in one file that is replaced atomically. Raft's own
// store never syncs a snapshot's folder, so a power cut could empty it after the log was cut.
type snapshotStore struct {
	path   string
	latest atomic.Pointer[snapshot]

	replacing sync.Mutex    // Raft may take a snapshot while it installs another
	log       raft.LogStore // nil until govern
}

type snapshot struct {
	Raft  raft.SnapshotMeta `json:"raft"`
	Image json.RawMessage   `json:"image"`
}

func (s *snapshotStore) load() error {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		data, err = snapshotFormat.Unwrap(data)
	}
	loaded := new(snapshot)
	if err == nil {
		err = json.Unmarshal(data, loaded)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", s.path, err)
	}
	s.latest.Store(loaded)
	return nil
}

// govern keeps log free of what the snapshot contradicts, from now on. Raft must not be running yet.
func (s *snapshotStore) govern(log raft.LogStore) error {
	s.log = log
	return s.dropContradicted(s.meta())
}

// dropContradicted removes the entries up to a snapshot, unless the log leads to it. They may be a deposed
// leader's. Raft would keep them, and as the leader send them to others, who would apply them.
func (s *snapshotStore) dropContradicted(snapshot raft.SnapshotMeta) error {
	if s.log == nil {
		return nil
	}
	first, err := s.log.FirstIndex()
	if err != nil || first == 0 || first > snapshot.Index {
		return err
	}
	var entry raft.Log
	if s.log.GetLog(snapshot.Index, &entry) == nil && entry.Term == snapshot.Term {
		return nil
	}
	if err := s.log.DeleteRange(first, snapshot.Index); err != nil {
		return fmt.Errorf("drop the Raft log up to snapshot %s: %w", snapshot.ID, err)
	}
	return nil
}

// meta is zero if there is no snapshot.
func (s *snapshotStore) meta() raft.SnapshotMeta {
	if latest := s.latest.Load(); latest != nil {
		return latest.Raft
	}
	return raft.SnapshotMeta{}
}

// brokers returns the snapshot's image without its topics.
func (s *snapshotStore) brokers() *metadata.Image {
	image := new(metadata.Image)
	if latest := s.latest.Load(); latest != nil {
		_ = json.Unmarshal(latest.Image, image) // Raft reports an image that cannot be read
	}
	image.Topics = nil
	return image
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &snapshotSink{store: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if latest := s.latest.Load(); latest != nil {
		return []*raft.SnapshotMeta{&latest.Raft}, nil
	}
	return nil, nil
}

func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest := s.latest.Load()
	if latest == nil || latest.Raft.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	return &latest.Raft, io.NopCloser(bytes.NewReader(latest.Image)), nil
}

type snapshotSink struct {
	bytes.Buffer
	store *snapshotStore
	meta  raft.SnapshotMeta
}

func (s *snapshotSink) ID() string    { return s.meta.ID }
func (s *snapshotSink) Cancel() error { return nil }

// Close returns once the snapshot is durable. It refuses one that is behind the latest, which the log may
// no longer follow.
func (s *snapshotSink) Close() error {
	s.store.replacing.Lock()
	defer s.store.replacing.Unlock()
	if latest := s.store.meta(); s.meta.Index < latest.Index {
		return fmt.Errorf("snapshot %s is behind snapshot %s", s.meta.ID, latest.ID)
	}
	taken := &snapshot{s.meta, bytes.TrimSpace(s.Bytes())}
	taken.Raft.Size = int64(len(taken.Image))
	payload, err := json.Marshal(taken)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(s.store.path, snapshotFormat.Wrap(payload)); err != nil {
		return err
	}
	if err := s.store.dropContradicted(s.meta); err != nil {
		return err
	}
	s.store.latest.Store(taken)
	return nil
}
