package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/seglog"
)

// After the TLS handshake, each message is a frame:
//
//	| length of the payload (4) | code (2) | payload |
//
// A request's code is its Kind. A reply's is 0, or a Kafka error code with a message as its payload.
const (
	headBytes     = 6
	maxFrameBytes = 2 * seglog.MaxEntryBytes

	// A connection ends when it takes stallTimeout for one chunk.
	chunkBytes   = 1 << 20
	stallTimeout = 10 * time.Second
)

// Kind says what a request is for. A number keeps its meaning in every version of the protocol.
type Kind int16

// The first two open a connection: one for the requests that follow here, or one for Raft's own.
const (
	kindGreet Kind = iota
	kindRaft
	KindVet
	KindAdmit
	KindPropose
	KindHeartbeat
	KindAwait
	KindFetch
	KindIndex
	KindDeletingFetch // from version 2
	KindMarkers       // from version 3
	KindVerify
	kindClient // from version 4; opens a connection for Kafka's protocol
)

// framer reads and writes a connection's frames, with one buffer for each direction.
type framer struct {
	secured
	in, out spare
}

// begin returns a frame for the caller to append its payload to.
func (f *framer) begin() []byte { return append(f.out.bytes[:0], make([]byte, headBytes)...) }

func (f *framer) send(code int16, frame []byte) error {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headBytes))
	binary.BigEndian.PutUint16(frame[4:], uint16(code))
	f.out.keep(frame, time.Now())
	for chunk := range slices.Chunk(frame, chunkBytes) {
		if err := f.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			return err
		}
		if err := f.writeBulk(chunk); err != nil {
			return err
		}
	}
	return nil
}

// receive waits until the deadline, if there is one, for a frame to begin. The payload is valid
// until the next call.
func (f *framer) receive(deadline time.Time) (code int16, payload []byte, err error) {
	var head [headBytes]byte
	if err := f.fill(head[:], deadline); err != nil {
		return 0, nil, err
	}
	length := int(binary.BigEndian.Uint32(head[:]))
	if length > maxFrameBytes {
		return 0, nil, fmt.Errorf("a frame declares %d bytes, and the limit is %d", length, maxFrameBytes)
	}
	payload = slices.Grow(f.in.bytes[:0], length)[:length]
	f.in.keep(payload, time.Now())
	for chunk := range slices.Chunk(payload, chunkBytes) {
		if err := f.fill(chunk, time.Now().Add(stallTimeout)); err != nil {
			return 0, nil, err
		}
	}
	return int16(binary.BigEndian.Uint16(head[4:])), payload, nil
}

func (f *framer) fill(into []byte, deadline time.Time) error {
	if err := f.SetReadDeadline(deadline); err != nil {
		return err
	}
	_, err := io.ReadFull(f, into)
	return err
}

func (f *framer) exchange(kind Kind, request []byte) ([]byte, error) {
	if err := f.send(int16(kind), append(f.begin(), request...)); err != nil {
		return nil, err
	}
	code, payload, err := f.receive(time.Now().Add(stallTimeout))
	if err == nil && code != 0 {
		return nil, refusal.New(kerr.TypedErrorForCode(code), "%s", payload)
	}
	return payload, err
}

// answer sends what a handler has appended to a frame from begin, or else its error.
func (f *framer) answer(reply []byte, err error) error {
	if err != nil {
		reply = append(f.begin(), err.Error()...)
	}
	return f.send(refusal.Code(err), reply)
}

func appendJSON(frame []byte, value any) ([]byte, error) {
	data, err := json.Marshal(value)
	return append(frame, data...), err
}
