// Package container reads the records that container runtimes write, one on each line of a log.
package container

import (
	"bytes"
	"time"
)

// Stream is the output of the container that a record came from.
type Stream uint8

// The streams. None is that of a line that is no record.
const (
	None Stream = iota
	Stdout
	Stderr
)

// String returns the stream's name in a record.
func (s Stream) String() string { return [...]string{"", "stdout", "stderr"}[s] }

// Record is a line that a container wrote, or part of one.
type Record struct {
	Stream Stream
	Time   time.Time
	// Text has no line end, and is shorter than the record.
	Text []byte
	// Partial says that the stream's next record goes on with the line.
	Partial bool
	// Decoded says that the runtime has made the text UTF-8.
	Decoded bool
}

// Parse reads a line in the CRI or the Docker JSON form, and reports whether it is in either. The
// text lies in line or in *scratch, which grows as needed.
func Parse(line []byte, scratch *[]byte) (Record, bool) {
	if len(line) > 0 && line[0] == '{' {
		return parseDocker(line, scratch)
	}
	return parseCRI(line)
}

// parseCRI reads "time stream tags text". The first of the tags, which colons divide, is P or F.
func parseCRI(line []byte) (Record, bool) {
	space := []byte(" ")
	stamp, rest, _ := bytes.Cut(line, space)
	stream, rest, _ := bytes.Cut(rest, space)
	tags, text, _ := bytes.Cut(rest, space)
	if len(tags) == 0 || tags[0] != 'P' && tags[0] != 'F' || len(tags) > 1 && tags[1] != ':' {
		return Record{}, false
	}
	r := Record{Text: text, Partial: tags[0] == 'P'}
	ok := r.setOrigin(stream, stamp)
	return r, ok
}

// setOrigin reports whether the stream is known, and the time one that an event can have.
func (r *Record) setOrigin(stream, stamp []byte) bool {
	switch string(stream) {
	case "stdout":
		r.Stream = Stdout
	case "stderr":
		r.Stream = Stderr
	default:
		return false
	}
	return r.Time.UnmarshalText(stamp) == nil && time.Unix(0, r.Time.UnixNano()).Equal(r.Time)
}
