package event

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The stored form of a batch, which docs/formats/event-batch.md describes:
//
//	version | stream | shared headers | count | count × event | bodies
//
// An event is its body length, its time and begin as differences from the event before, its length
// in the stream, and its own headers.
const encodingVersion = 1

var (
	errNewerEncoding = errors.New("the batch was stored by a newer release")
	errMalformed     = errors.New("the stored batch is malformed")
)

// AppendBinary appends the batch's stored form to dst, for a channel or sink that keeps batches on disk.
// It never fails.
func (b *Batch) AppendBinary(dst []byte) ([]byte, error) {
	dst = append(dst, encodingVersion)
	dst = appendText(dst, b.stream)
	dst = appendHeaders(dst, b.shared)
	dst = binary.AppendUvarint(dst, uint64(len(b.events)))
	var before record
	for _, e := range b.events {
		dst = binary.AppendUvarint(dst, uint64(e.bodyEnd-before.bodyEnd))
		dst = binary.AppendVarint(dst, e.unixNano-before.unixNano)
		dst = binary.AppendVarint(dst, e.at.Begin-before.at.End)
		dst = binary.AppendVarint(dst, e.at.End-e.at.Begin)
		dst = appendHeaders(dst, b.own[before.headerEnd:e.headerEnd])
		before = e
	}
	return append(dst, b.arena...), nil
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendHeaders(dst []byte, headers []Header) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(headers)))
	for _, h := range headers {
		var flags byte
		if h.Forward {
			flags = 1
		}
		dst = appendText(appendText(append(dst, flags), h.Name), h.Value)
	}
	return dst
}

// Decode returns the batch that AppendBinary stored. It keeps no reference to data, and refuses
// the form of a later release.
func Decode(data []byte) (*Batch, error) {
	d := decoder{data: data}
	if version := d.number(); version > encodingVersion {
		return nil, fmt.Errorf("%w: version %d, where this release reads %d", errNewerEncoding, version, encodingVersion)
	} else if version == 0 {
		return nil, errMalformed
	}
	b := New(d.text())
	b.shared = d.headers(b.shared)
	var e record
	var bodyBytes int
	for left := d.length(); left > 0 && !d.failed; left-- {
		bodyBytes += d.length()
		e.bodyEnd = uint32(bodyBytes)
		e.unixNano += d.difference()
		e.at.Begin = e.at.End + d.difference()
		e.at.End = e.at.Begin + d.difference()
		b.own = d.headers(b.own)
		e.headerEnd = uint32(len(b.own))
		b.events = append(b.events, e)
	}
	if d.failed || bodyBytes != len(d.rest()) {
		b.Release()
		return nil, errMalformed
	}
	b.arena = append(b.arena, d.rest()...)
	return b, nil
}

// decoder reads fields in order. After the first bad one, failed is set and all read as zero.
type decoder struct {
	data   []byte
	at     int // an index, since moving a slice would cost a write barrier for each field
	failed bool
}

func (d *decoder) rest() []byte { return d.data[d.at:] }

func (d *decoder) fail() { d.at, d.failed = len(d.data), true }

func (d *decoder) number() uint64 {
	value, n := binary.Uvarint(d.rest())
	if n <= 0 {
		d.fail()
		return 0
	}
	d.at += n
	return value
}

func (d *decoder) difference() int64 {
	zigzag := d.number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// length reads a count of things that each take at least a byte of what follows.
func (d *decoder) length() int {
	value := d.number()
	if value > uint64(len(d.rest())) {
		d.fail()
		return 0
	}
	return int(value)
}

func (d *decoder) text() string {
	n := d.length()
	text := string(d.rest()[:n])
	d.at += n
	return text
}

func (d *decoder) headers(dst []Header) []Header {
	for left := d.length(); left > 0 && !d.failed; left-- {
		dst = append(dst, Header{Forward: d.number()&1 != 0, Name: d.text(), Value: d.text()})
	}
	return dst
}
