package walstate

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines/event"
)

// What exactly once needs lies in a folder beside the log. The ledger is:
//
//	version | through | streams | crc
//
// A stream is its name, a count, and for each range the gap before it and its length.
const (
	onceName      = "once"
	idName        = "id"
	ledgerName    = "ledger"
	ledgerVersion = 1
)

// ErrDamagedLedger means that the channel can't tell which events it has had.
var ErrDamagedLedger = errors.New("the ledger is damaged")

var idPattern = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// Ledger is the parts of streams that a channel has taken, in its entries up to Through.
type Ledger struct {
	Through uint64
	Streams []Stream
}

// Stream is one stream's ranges, in order and with gaps between them.
type Stream struct {
	Name   string
	Ranges []event.Range
}

// DropStaleLedger is called before the log in dir is opened. A log that is about to be made gets a new id, and a
// ledger that is not kept up is of no more use.
func DropStaleLedger(dir string, keptUp bool) error {
	once := filepath.Join(dir, onceName)
	var stale []string
	if !holdsLog(dir) {
		stale = []string{ledgerName, idName}
	} else if !keptUp {
		stale = []string{ledgerName}
	}
	for _, name := range stale {
		err := os.Remove(filepath.Join(once, name))
		if err == nil {
			err = durable.SyncDir(once)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// ID returns the random id of the log in dir, which it makes at the first call.
func ID(dir string) (string, error) {
	once := filepath.Join(dir, onceName)
	if err := errors.Join(durable.MkdirAll(once), durable.RemoveTemporaries(once), durable.SyncDir(once)); err != nil {
		return "", err
	}
	path := filepath.Join(once, idName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id := rand.Text()
		return id, durable.WriteFile(path, []byte(id+"\n"))
	}
	if data = bytes.TrimSpace(data); err == nil && !idPattern.Match(data) {
		err = fmt.Errorf("%s is damaged: restore it, or remove it, which may repeat the events that were delivered last", path)
	}
	return string(data), err
}

// Encode returns what WriteLedger stores.
func (l Ledger) Encode() []byte {
	data := binary.AppendUvarint([]byte{ledgerVersion}, l.Through)
	for _, stream := range l.Streams {
		data = append(binary.AppendUvarint(data, uint64(len(stream.Name))), stream.Name...)
		data = binary.AppendUvarint(data, uint64(len(stream.Ranges)))
		var end int64
		for _, at := range stream.Ranges {
			data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(at.Begin-end)), uint64(at.End-at.Begin))
			end = at.End
		}
	}
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// WriteLedger replaces the ledger of the log in dir, durably.
func WriteLedger(dir string, encoded []byte) error {
	return durable.WriteFile(filepath.Join(dir, onceName, ledgerName), encoded)
}

// ReadLedger returns the ledger of the log in dir. The error wraps fs.ErrNotExist if it has none.
func ReadLedger(dir string) (Ledger, error) {
	path := filepath.Join(dir, onceName, ledgerName)
	data, err := os.ReadFile(path)
	if err != nil {
		return Ledger{}, err
	}
	if end := len(data) - crcBytes; end > 0 && crc32.Checksum(data[:end], castagnoli) == binary.LittleEndian.Uint32(data[end:]) {
		if data[0] > ledgerVersion {
			return Ledger{}, fmt.Errorf("%s was written by a newer release: format %d, where this one reads %d", path, data[0], ledgerVersion)
		}
		if l, whole := decodeLedger(bytes.NewBuffer(data[1:end])); whole {
			return l, nil
		}
	}
	return Ledger{}, fmt.Errorf("%s: %w", path, ErrDamagedLedger)
}

func decodeLedger(data *bytes.Buffer) (l Ledger, whole bool) {
	whole = true
	number := func() uint64 {
		n, err := binary.ReadUvarint(data)
		whole = whole && err == nil
		return n
	}
	for l.Through = number(); whole && data.Len() > 0; {
		stream := Stream{Name: string(data.Next(int(min(number(), uint64(data.Len())))))}
		var at event.Range
		for left := number(); whole && left > 0; left-- {
			at.Begin = at.End + int64(number())
			at.End = at.Begin + int64(number())
			stream.Ranges = append(stream.Ranges, at)
		}
		l.Streams = append(l.Streams, stream)
	}
	return l, whole
}
