package server

import (
	"bufio"
	"bytes"
	"testing"
)

func TestAGatheredRequestIsChargedForItsWholeBuffer(t *testing.T) {
	const size = 1<<20 + 1
	in := newIntake(8 << 20)
	var heldBytes int64
	for range 4 { // two are lent in advance
		f, err := in.read(t.Context(), bufio.NewReaderSize(bytes.NewReader(make([]byte, size)), readBufferBytes), size, func(error) {})
		if err != nil {
			t.Fatal(err)
		}
		defer f.release()
		if heldBytes += int64(cap(f.Bytes)); in.lentNow() != heldBytes {
			t.Fatalf("%d bytes are charged for buffers of %d", in.lentNow(), heldBytes)
		}
	}
}
