package controller

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/takeover"
)

const (
	logFile      = "raft.db"
	snapshotFile = "snapshot"
	termKey      = "CurrentTerm"  // Raft's own
	voteTermKey  = "LastVoteTerm" // likewise
	admittedKey  = "Admitted"

	// reservedBytes of zeros follow a new database, so that a start on a full disk can register.
	reservedBytes = 256 << 10

	writeRetryGap = 100 * time.Millisecond
)

// store is Raft's log and its term and vote.
type store struct {
	*raftboltdb.BoltStore
	write      func([]*raft.Log) error // tests put a failing disk here
	logger     *slog.Logger
	complaints rate.Sometimes
	closing    chan struct{}
	abandoned  atomic.Bool // a term was not saved, so nothing may be written under it
	voteTerm   uint64      // of the vote that Set saves next; belongs to Raft's main goroutine

	leads   func() bool   // set before Raft starts
	stalled atomic.Bool   // a leader waits for its disk, and is silent so that the others elect another
	stalls  chan struct{} // tells that this has begun; room for one
}

func openBolt(path string, noSync bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path: path, NoSync: noSync, MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{Timeout: takeover.Patience, NoSync: noSync, NoGrowSync: noSync},
	})
}

// stores is all that a member keeps on disk.
type stores struct {
	log       *store
	snapshots *snapshotStore
	group     raft.Configuration // the latest in them when they were opened
	brokers   *metadata.Image    // likewise, who has which data directory
	last      uint64             // likewise, the latest index
	admitted  uint64             // the index of the entry that made this member one; 0 for a founder
}

// members returns the size of the Raft group. s may be nil.
func (s *stores) members() int {
	if s == nil {
		return 0
	}
	return len(s.group.Servers)
}

// blank is the error for a member that has no Raft state.
type blank struct{ error }

// createStores replaces the files of a blank member that was admitted at some index. With 0 it is a
// founder, whose log makes it a cluster of one.
func createStores(dir string, id int32, admitted uint64, logger *slog.Logger) (*stores, error) {
	if err := errors.Join(durable.MkdirAll(dir), durable.RemoveTemporaries(dir),
		os.RemoveAll(filepath.Join(dir, snapshotFile)), os.RemoveAll(filepath.Join(dir, survivorFile))); err != nil {
		return nil, err
	}
	if err := createLog(dir, newRaftConfig(id, logger), admitted); err != nil {
		return nil, err
	}
	return loadStores(dir, logger)
}

// groupOfOne also returns a transport, which Raft wants for writing a group to disk.
func groupOfOne(id raft.ServerID) (raft.Configuration, raft.Transport) {
	address, transport := raft.NewInmemTransport(raft.ServerAddress(id))
	return raft.Configuration{Servers: []raft.Server{{ID: id, Address: address}}}, transport
}

// createLog makes the log appear whole or not at all: neither a half-made database nor a term without
// members could ever start.
func createLog(dir string, config *raft.Config, admitted uint64) error {
	draft := filepath.Join(dir, "."+logFile)
	db, err := openBolt(draft, true)
	if err != nil {
		return err
	}
	if admitted == 0 {
		members, transport := groupOfOne(config.LocalID)
		err = raft.BootstrapCluster(config, db, db, new(snapshotStore), transport, members)
	} else {
		err = db.SetUint64([]byte(admittedKey), admitted)
	}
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

// openStores fails with blank if there are none, or if they hold no term or no members.
func openStores(dir string, logger *slog.Logger) (*stores, error) {
	path := filepath.Join(dir, logFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, blank{fmt.Errorf("%s is missing, and with it the list of topics; restore it as docs/recovery.md says, or use another data directory", path)}
	}
	s, err := loadStores(dir, logger)
	if err != nil {
		return nil, err
	}
	if term, _ := s.log.GetUint64([]byte(termKey)); term == 0 || s.members() == 0 {
		return nil, blank{errors.Join(fmt.Errorf("%s is empty; restore it as docs/recovery.md says, or use another data directory", path), s.log.Close())}
	}
	return s, nil
}

// loadStores opens the log and the snapshot, and checks that together they hold all the metadata.
func loadStores(dir string, logger *slog.Logger) (s *stores, err error) {
	path := filepath.Join(dir, logFile)
	// bbolt and Raft panic on damage that checkPages cannot see.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s is damaged: %v", path, cause)
		}
	}()
	snapshots := &snapshotStore{path: filepath.Join(dir, snapshotFile)}
	snapshotErr := snapshots.load()
	if snapshotErr != nil && !errors.Is(snapshotErr, envelope.ErrDamaged) {
		return nil, snapshotErr
	}
	if file, err := os.ReadFile(path); err != nil {
		return nil, err
	} else if err := checkPages(file); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	db, err := openBolt(path, false)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	// Raft reads these later, and a value that is too short makes the store panic.
	_, _ = db.FirstIndex()
	_, _ = db.GetUint64([]byte(termKey))
	_, _ = db.GetUint64([]byte(voteTermKey))
	brokers := snapshots.brokers()
	group, err := checkLog(db, snapshots.meta(), brokers)
	if err := errors.Join(err, durable.RemoveTemporaries(dir), durable.SyncDir(dir)); err != nil {
		return nil, errors.Join(snapshotErr, fmt.Errorf("%s: %w", path, err), db.Close())
	}
	if snapshotErr != nil {
		logger.Warn("the metadata snapshot is damaged; the Raft log still holds all of it", "error", snapshotErr)
	}
	log := &store{
		BoltStore: db, write: db.StoreLogs, logger: logger, complaints: rate.Sometimes{Interval: 10 * time.Second},
		closing: make(chan struct{}), leads: func() bool { return false }, stalls: make(chan struct{}, 1),
	}
	last, _ := db.LastIndex()                        // checkLog has read it
	admitted, _ := db.GetUint64([]byte(admittedKey)) // a founder has none
	return &stores{log, snapshots, group, brokers, max(last, snapshots.meta().Index), admitted}, nil
}

// checkLog reads every command after the snapshot, before Raft starts and writes a new term. It
// returns the latest members, and applies to brokers the commands that concern them.
func checkLog(log raft.LogStore, snapshot raft.SnapshotMeta, brokers *metadata.Image) (raft.Configuration, error) {
	group := snapshot.Configuration
	last, err := log.LastIndex()
	for index := snapshot.Index + 1; index <= last && err == nil; index++ {
		var entry raft.Log
		switch unread := log.GetLog(index, &entry); {
		case unread != nil:
			err = fmt.Errorf("read entry %d, which no snapshot covers: %w", index, unread)
		case entry.Index != index || entry.Type > raft.LogConfiguration:
			err = fmt.Errorf("entry %d is damaged", index)
		case entry.Type == raft.LogCommand:
			var command metadata.Command
			if command, err = decodeCommand(&entry); command.ConcernsBrokers() {
				next, _ := brokers.Apply(command, index) // a refusal changes nothing
				*brokers = *next
			}
		case entry.Type == raft.LogConfiguration:
			group = raft.DecodeConfiguration(entry.Data)
		}
	}
	return group, err
}

// StoreLogs reports a failing disk, which to Raft is only a reason to try again. A leader's change of members
// waits for the disk: Raft would adopt it though it failed, and count majorities in a group that no log has.
func (s *store) StoreLogs(entries []*raft.Log) error {
	defer s.stalled.Store(false)
	for {
		err := s.write(entries)
		if err == nil {
			return nil
		}
		s.complaints.Do(func() { s.logger.Error("cannot write the Raft log", "error", err) })
		if entries[0].Type != raft.LogConfiguration || !s.leads() {
			return err
		}
		if !s.stalled.Swap(true) {
			select {
			case s.stalls <- struct{}{}:
			default:
			}
		}
		select {
		case <-s.closing:
			return err
		case <-time.After(writeRetryGap):
		}
	}
}

// SetUint64 waits out a failing disk, because Raft panics when it cannot save its term.
func (s *store) SetUint64(key []byte, value uint64) error {
	if string(key) == voteTermKey {
		s.voteTerm = value
		return nil
	}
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

// Set records a vote, but not in a term that was not saved, so that Raft casts none.
//
// Raft gives the vote's term first. Saved in that order, a failure in between would pass for a vote for the
// previous candidate, which Raft confirms without a look at its log. This way round it leaves a vote in a
// term that is over.
func (s *store) Set(key, value []byte) error {
	if s.abandoned.Load() {
		return raft.ErrRaftShutdown
	}
	if err := s.BoltStore.Set(key, value); err != nil {
		return err
	}
	return s.BoltStore.SetUint64([]byte(voteTermKey), s.voteTerm)
}
