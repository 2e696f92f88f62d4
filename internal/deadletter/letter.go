package deadletter

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/millrace/millrace/pipelines/event"
)

// A letter's file, which docs/formats/dead-letters.md describes:
//
//	one line of JSON: version, origin, reason, time | the stored batch | CRC-32C of both
const (
	formatVersion = 1
	crcBytes      = 4
	idBytes       = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Origin is the block that gave events up.
type Origin struct {
	Kind string `json:"kind"` // "source" or "sink"
	Name string `json:"name"`
}

func (o Origin) String() string { return o.Kind + "." + o.Name }

// Letter is one or more events that were given up together, for one reason.
type Letter struct {
	Origin Origin       `json:"origin"`
	Reason string       `json:"reason"`
	Time   time.Time    `json:"time"`
	Events *event.Batch `json:"-"`
	// Key, if set, decides the letter's id in place of its events.
	Key string `json:"-"`
}

type envelope struct {
	Version int `json:"version"`
	Letter
}

// id is the same when the same events are given up again after a crash, so they are stored once.
// Events with no stream have no position to tell them from equal ones, and each get a new id.
func (l Letter) id() string {
	hash := sha256.New()
	if l.Key != "" {
		fmt.Fprintf(hash, "%q key %q", l.Origin, l.Key)
		return hex.EncodeToString(hash.Sum(nil)[:idBytes])
	}
	fmt.Fprintf(hash, "%q %q", l.Origin, l.Events.Stream())
	if l.Events.Stream() == "" {
		fmt.Fprint(hash, rand.Text())
	}
	for i := range l.Events.Len() {
		fmt.Fprint(hash, l.Events.Range(i), len(l.Events.Body(i)))
		hash.Write(l.Events.Body(i))
	}
	return hex.EncodeToString(hash.Sum(nil)[:idBytes])
}

func (l Letter) encode() ([]byte, error) {
	data, err := json.Marshal(envelope{formatVersion, l})
	if err != nil {
		return nil, err
	}
	data, err = l.Events.AppendBinary(append(data, '\n'))
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), err
}

func decode(data []byte) (Letter, error) {
	content := data[:max(0, len(data)-crcBytes)]
	head, stored, _ := bytes.Cut(content, []byte("\n"))
	var e envelope
	err := json.Unmarshal(head, &e)
	if e.Version > formatVersion {
		return Letter{}, fmt.Errorf("written by a newer release: format %d, where this one reads %d", e.Version, formatVersion)
	}
	if err != nil || crc32.Checksum(content, castagnoli) != binary.LittleEndian.Uint32(data[len(content):]) {
		return Letter{}, errors.New("the file is damaged: its checksum does not match")
	}
	e.Events, err = event.Decode(stored)
	return e.Letter, err
}
