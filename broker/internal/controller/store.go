package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/internal/durable"
)

const (
	logFile      = "raft.db"
	snapshotFile = "snapshot"

	// reservedBytes of zeros follow a new database, so that a start on a full disk can register.
	reservedBytes = 256 << 10

	lockWait      = time.Second
	writeRetryGap = 100 * time.Millisecond
)

// store is Raft's log and its term and vote.
type store struct {
	*raftboltdb.BoltStore
	logger    *slog.Logger
	closing   chan struct{}
	abandoned atomic.Bool // a term was not saved, so nothing may be written under it
}

func openBolt(path string, noSync bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path: path, NoSync: noSync, MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{Timeout: lockWait, NoSync: noSync, NoGrowSync: noSync},
	})
}

// bootstrap makes the log of a cluster of one. It appears whole or not at all: neither a half-made
// database nor a term without members could ever start.
func bootstrap(dir string, config *raft.Config, transport raft.Transport) error {
	draft := filepath.Join(dir, "."+logFile)
	db, err := openBolt(draft, true)
	if err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: transport.LocalAddr()}}}
	err = raft.BootstrapCluster(config, db, db, new(snapshotStore), transport, members)
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, reservedBytes))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(dir, logFile))
}

// openStores opens the log and the snapshot, and checks that together they hold all the metadata.
func openStores(dir string, logger *slog.Logger) (s *store, snapshots *snapshotStore, err error) {
	path := filepath.Join(dir, logFile)
	// bbolt panics on a damaged page, and faults on a file that was cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s is damaged: %v", path, cause)
		}
	}()
	snapshots = &snapshotStore{path: filepath.Join(dir, snapshotFile)}
	snapshotErr := snapshots.load()
	if snapshotErr != nil && !errors.Is(snapshotErr, envelope.ErrDamaged) {
		return nil, nil, snapshotErr
	}
	db, err := openBolt(path, false)
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := errors.Join(checkLog(db, snapshots.index()), durable.SyncDir(dir)); err != nil {
		return nil, nil, errors.Join(snapshotErr, fmt.Errorf("%s: %w", path, err), db.Close())
	}
	if snapshotErr != nil {
		logger.Warn("the metadata snapshot is damaged; the Raft log still holds all of it", "error", snapshotErr)
	}
	return &store{BoltStore: db, logger: logger, closing: make(chan struct{})}, snapshots, nil
}

// checkLog reads every command after the snapshot, before Raft starts and writes a new term.
func checkLog(log raft.LogStore, snapshotIndex uint64) error {
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	if last == 0 && snapshotIndex == 0 {
		return errors.New("the Raft log is empty")
	}
	for index := snapshotIndex + 1; index <= last; index++ {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil {
			return fmt.Errorf("read entry %d, which no snapshot covers: %w", index, err)
		}
		if entry.Index != index || entry.Type > raft.LogConfiguration {
			return fmt.Errorf("entry %d is damaged", index)
		}
		if entry.Type == raft.LogCommand {
			if _, err := decodeCommand(&entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// SetUint64 waits out a failing disk, because Raft panics when it cannot save its term.
func (s *store) SetUint64(key []byte, value uint64) error {
	for attempt := 0; !s.abandoned.Load(); attempt++ {
		err := s.BoltStore.SetUint64(key, value)
		if err == nil {
			break
		}
		if attempt == 0 {
			s.logger.Error("cannot save the Raft term; trying again", "error", err)
		}
		select {
		case <-s.closing:
			s.abandoned.Store(true)
		case <-time.After(writeRetryGap):
		}
	}
	return nil
}

// Set refuses to record a vote in a term that was not saved, so that Raft casts none.
func (s *store) Set(key, value []byte) error {
	if s.abandoned.Load() {
		return raft.ErrRaftShutdown
	}
	return s.BoltStore.Set(key, value)
}
