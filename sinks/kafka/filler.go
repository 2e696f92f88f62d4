package kafka

import (
	"encoding/binary"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// filler puts the records into Sarama's produce requests on their way to the socket.
//
// Sarama would encode each request twice into new memory, which is nearly all of a shipper's garbage. So it is
// given requests without topics, and still sees to versions, logins, throttling and replies.
type filler struct {
	*settings
	dial func(network, address string) (net.Conn, error)
	// chunks go into the next produce request, which Sarama writes whole from the goroutine that asks for it.
	chunks []*chunk
}

// Dial makes filler Sarama's dialer.
func (f *filler) Dial(network, address string) (net.Conn, error) {
	conn, err := f.dial(network, address)
	if err != nil {
		return nil, err
	}
	return filledConn{conn, f}, nil
}

type filledConn struct {
	net.Conn
	filler *filler
}

func (c filledConn) Write(request []byte) (int, error) {
	const keyAt, emptyArrayBytes = lengthBytes, 4
	if kmsg.Key(binary.BigEndian.Uint16(request[keyAt:])) != kmsg.Produce {
		return c.Conn.Write(request)
	}
	e := newEncoder(c.filler.settings)
	defer e.free()
	filled, err := e.request(request[:len(request)-emptyArrayBytes], c.filler.chunks)
	if err != nil {
		return 0, err
	}
	if _, err := c.Conn.Write(filled); err != nil {
		return 0, err
	}
	return len(request), nil
}
