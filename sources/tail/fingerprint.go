package tail

import (
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

const (
	// sampleBytes is how much is hashed before each sampled place.
	sampleBytes = 1024
	// firstMarkBytes is where the first mark lies. Each further one lies twice as far in.
	firstMarkBytes = 4
	// headMark is the mark that covers the first sampleBytes.
	headMark = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// fingerprint tells some content from other content, by samples. Its size grows with the logarithm
// of the content's, and files that begin alike differ in a later sample.
type fingerprint struct {
	// Start is where the text begins, after any zero bytes. End is how far it has been seen to reach.
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end"`
	// Marks sample fixed places, so that a shorter or longer copy can be compared. Last samples End.
	Marks []uint32 `json:"marks"`
	Last  uint32   `json:"last"`
}

func (p fingerprint) isEmpty() bool { return p.End == p.Start }

func (p fingerprint) markAt(i int) int64 { return p.Start + firstMarkBytes<<i }

// sample hashes the text before an offset. ok is false if the content ends sooner.
func (p fingerprint) sample(content io.ReaderAt, before int64) (sum uint32, ok bool, err error) {
	window := make([]byte, min(sampleBytes, before-p.Start))
	n, err := content.ReadAt(window, before-int64(len(window)))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return crc32.Checksum(window, castagnoli), n == len(window), err
}

// extended returns the fingerprint of the content up to end, or p itself if the content ends sooner.
func (p fingerprint) extended(content io.ReaderAt, end int64) (fingerprint, error) {
	next := p
	next.End, next.Marks = end, slices.Clip(p.Marks)
	for at := next.markAt(len(next.Marks)); at <= end; at = next.markAt(len(next.Marks)) {
		sum, ok, err := p.sample(content, at)
		if !ok {
			return p, err
		}
		next.Marks = append(next.Marks, sum)
	}
	sum, ok, err := p.sample(content, end)
	if next.Last = sum; !ok {
		return p, err
	}
	return next, nil
}

// endsIn reports whether content has p's last sample, in its place.
func (p fingerprint) endsIn(content io.ReaderAt) (bool, error) {
	sum, ok, err := p.sample(content, p.End)
	return ok && sum == p.Last, err
}

// verdict is how a file compares with the fingerprint that it had.
type verdict int

const (
	intact verdict = iota
	// shorter: the file ends sooner, and nothing that is left of it differs.
	shorter
	different
)

// check looks at the beginning and the end of the content that p was taken from.
func (p fingerprint) check(content io.ReaderAt) (verdict, error) {
	if head := min(headMark, len(p.Marks)-1); head >= 0 {
		sum, ok, err := p.sample(content, p.markAt(head))
		if !ok || sum != p.Marks[head] {
			return different, err
		}
	}
	switch sum, ok, err := p.sample(content, p.End); {
	case !ok:
		return shorter, err
	case sum != p.Last:
		return different, nil
	}
	return intact, nil
}

// agrees reports whether two contents have the same marks, as far as both reach.
func (p fingerprint) agrees(other fingerprint) bool {
	common := min(len(p.Marks), len(other.Marks))
	return p.Start == other.Start && slices.Equal(p.Marks[:common], other.Marks[:common])
}
