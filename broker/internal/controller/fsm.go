package controller

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/metadata"
)

var commandFormat = envelope.Format{Magic: "MRCM", Version: 4}

// wrapCommand uses the oldest version that can say the command, since members of an older release must read it.
func wrapCommand(command metadata.Command, payload []byte) []byte {
	format := commandFormat
	switch {
	case command.ChangeConfigs != nil:
		format.Version = 3
	case command.ChangeACLs == nil && command.ChangeUser == nil:
		format.Version = 2
	}
	return format.Wrap(payload)
}

// fsm applies the Raft log to the metadata image.
type fsm struct {
	image     atomic.Pointer[metadata.Image]
	published broadcast.Signal
	observe   func(before, after *metadata.Image, live bool) // live once there is a watcher

	mu      sync.Mutex // held while an image is published
	watcher func(*metadata.Image)

	halted atomic.Pointer[error] // set by a command that cannot be read: to skip it would fork the metadata
}

func newFSM(observe func(before, after *metadata.Image, live bool)) *fsm {
	f := &fsm{observe: observe}
	f.image.Store(new(metadata.Image))
	return f
}

// outcome is what a command's proposer gets back. It has no image if the machine has halted.
type outcome struct {
	image *metadata.Image
	err   error
}

func (f *fsm) Apply(entry *raft.Log) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	command, err := decodeCommand(entry)
	if err != nil {
		f.halted.CompareAndSwap(nil, new(err))
	}
	if halted := f.halted.Load(); halted != nil {
		return outcome{err: *halted}
	}
	next, err := f.image.Load().Apply(command, entry.Index)
	f.publish(next)
	return outcome{next, err}
}

// publish tells the watcher first, so that a client never hears of a partition that is not served yet.
func (f *fsm) publish(image *metadata.Image) {
	f.observe(f.image.Load(), image, f.watcher != nil)
	if f.watcher != nil {
		f.watcher(image)
	}
	f.image.Store(image)
	f.published.Fire()
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if halted := f.halted.Load(); halted != nil {
		return nil, *halted
	}
	return imageSnapshot{f.image.Load()}, nil
}

func (f *fsm) Restore(state io.ReadCloser) error {
	image := new(metadata.Image)
	if err := json.NewDecoder(state).Decode(image); err != nil {
		return fmt.Errorf("read the metadata snapshot: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.publish(image)
	return nil
}

type imageSnapshot struct{ image *metadata.Image }

// Persist leaves it to Raft to close or cancel the sink.
func (s imageSnapshot) Persist(sink raft.SnapshotSink) error {
	return json.NewEncoder(sink).Encode(s.image)
}

func (imageSnapshot) Release() {}

func decodeCommand(entry *raft.Log) (metadata.Command, error) {
	var command metadata.Command
	payload, err := commandFormat.Unwrap(entry.Data)
	if err == nil {
		err = json.Unmarshal(payload, &command)
	}
	if err != nil {
		return command, fmt.Errorf("read metadata command %d: %w", entry.Index, err)
	}
	return command, nil
}
