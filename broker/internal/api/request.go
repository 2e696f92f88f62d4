package api

import (
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
)

// A decoded request and its reply are many times larger than its bytes, so both have limits.
const (
	maxDecodedBytes = 2 << 20                    // of any request but Produce
	maxEntries      = 4 * settings.MaxPartitions // topics, partitions and other things that one request names
	maxStringBytes  = 64 << 10                   // twice Kafka's, so that a name just over that gets its own error
	entryBytes      = 256                        // about what one of those takes until it is answered
)

var errTooManyEntries = fmt.Errorf("the request names more than %d topics, partitions or resources", maxEntries)

// request is a request's header, and its body undecoded. Both share the frame's bytes.
type request struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      []byte
	flexible      bool
	body          []byte
}

func readHeader(frame []byte) (request, bool) {
	in := kbin.Reader{Src: frame}
	r := request{key: kmsg.Key(in.Int16()), version: in.Int16(), correlationID: in.Int32()}
	if length := in.Int16(); length > 0 { // never compact, and may be null
		r.clientID = in.Span(int(length))
	}
	r.body = in.Src
	return r, in.Ok()
}

func (r *request) skipHeaderTags() error {
	if r.flexible = r.empty().IsFlexible(); !r.flexible {
		return nil
	}
	in := kbin.Reader{Src: r.body}
	kmsg.SkipTags(&in)
	r.body = in.Src
	return in.Complete()
}

func (r *request) empty() kmsg.Request {
	body := r.key.Request()
	body.SetVersion(r.version)
	return body
}

// weigh returns the memory that the request will take, before kmsg makes room for whatever it declares.
func (r *request) weigh() (int, error) {
	if len(r.body) > maxDecodedBytes && r.key != kmsg.Produce {
		return 0, fmt.Errorf("the request has %d bytes, and the limit for this API is %d", len(r.body), maxDecodedBytes)
	}
	w := walker{Reader: kbin.Reader{Src: r.body}, flexible: r.flexible}
	if w.walk(layoutOf(r)); w.entries > maxEntries {
		return 0, errTooManyEntries
	}
	if w.longest > maxStringBytes {
		return 0, fmt.Errorf("a string in the request has %d bytes, and the limit is %d", w.longest, maxStringBytes)
	}
	if err := w.Complete(); err != nil {
		return 0, fmt.Errorf("the request is malformed: %w", err)
	}
	return w.entries*entryBytes + w.copied, nil
}

// decode returns a request whose fields of bytes share the frame's.
func decode[Request kmsg.Request](r request) (Request, error) {
	body := r.empty().(Request)
	if err := body.ReadFrom(r.body); err != nil {
		return body, fmt.Errorf("the request is malformed: %w", err)
	}
	return body, nil
}

// replyHeader returns room for the reply's length, followed by its header.
func (r *request) replyHeader() []byte {
	header := kbin.AppendInt32(make([]byte, 4, 256), r.correlationID)
	if r.flexible && r.key != kmsg.ApiVersions { // a client reads that reply before it knows our versions
		header = append(header, 0)
	}
	return header
}

func (r *request) reply(body kmsg.Response) server.Reply {
	body.SetVersion(r.version)
	return framed(net.Buffers{body.AppendTo(r.replyHeader())})
}

// framed fills in the length of a reply that begins with replyHeader.
func framed(parts net.Buffers) server.Reply {
	length := -4
	for _, part := range parts {
		length += len(part)
	}
	binary.BigEndian.PutUint32(parts[0], uint32(length))
	return server.Reply{Parts: parts}
}
