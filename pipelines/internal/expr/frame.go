package expr

import (
	"strconv"
	"sync"
	"unsafe"

	"github.com/millrace/millrace/pipelines/event"
)

const (
	// maxTextBytes bounds a text that an expression makes. It is twice the largest event.
	maxTextBytes = 64 << 20
	// maxPooledBytes keeps one huge text from pinning its scratch space in the pool.
	maxPooledBytes = 1 << 20
)

// value is what a node gives; the node's kind says in which field. Text may lie in the batch or in
// the frame's scratch space, so it must be copied to outlast the evaluation.
type value struct {
	text     string
	number   float64
	unixNano int64
}

// A bool is the number 0 or 1. With a field of its own, a value would be too large to stay in registers.
func boolean(truth bool) value {
	if truth {
		return value{number: 1}
	}
	return value{}
}

func (v value) truth() bool { return v.number != 0 }

type evaluator func(*frame) value

// frame is the state of one evaluation.
type frame struct {
	batch  *event.Batch
	index  int
	escape func(dst, untrusted []byte) []byte
	// scratch only grows during an evaluation, so the texts in it never change.
	scratch []byte
	pieces  []string
	// err is the first failure. The evaluation goes on to its end, with zero values.
	err error
}

var frames = sync.Pool{New: func() any { return new(frame) }}

func newFrame(b *event.Batch, i int) *frame {
	f := frames.Get().(*frame)
	f.batch, f.index = b, i
	return f
}

// finish gives the frame up, and returns the evaluation's error.
func (f *frame) finish() error {
	err := f.err
	if cap(f.scratch) <= maxPooledBytes {
		f.batch, f.escape, f.scratch, f.err = nil, nil, f.scratch[:0], nil
		frames.Put(f)
	}
	return err
}

func (f *frame) fail(err error) value {
	if f.err == nil {
		f.err = err
	}
	return value{}
}

// attempt keeps the failure of e out of the frame.
func (f *frame) attempt(e evaluator) (v value, err error) {
	earlier := f.err
	f.err = nil
	v = e(f)
	err, f.err = f.err, earlier
	return v, err
}

// keep takes the scratch space with a text appended, and returns that text.
func (f *frame) keep(grown []byte) value {
	text := asString(grown[len(f.scratch):])
	f.scratch = grown
	return value{text: text}
}

func (f *frame) numberText(n float64) value {
	if whole := int64(n); float64(whole) == n {
		return f.keep(strconv.AppendInt(f.scratch, whole, 10))
	}
	return f.keep(strconv.AppendFloat(f.scratch, n, 'f', -1, 64))
}

// asString and asBytes spare a copy. Nothing writes to what they are given or return.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
