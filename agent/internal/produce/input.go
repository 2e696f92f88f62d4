package produce

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/IBM/sarama"
)

const (
	readBufferBytes = 256 << 10
	recordFormat    = 2 // Kafka's version of the record layout, which Sarama needs to tell a size
)

// batch is a run of consecutive lines. Its error, if any, comes after them and ends the input.
type batch struct {
	records []*sarama.ProducerMessage
	err     error
}

// input cuts a stream into batches.
type input struct {
	reader     *bufio.Reader
	format     Format
	lineBytes  int
	batchBytes int
	lines      int                     // read so far
	held       *sarama.ProducerMessage // read, but too much for the last batch
}

func newInput(stream io.Reader, format Format, delivery Delivery) *input {
	return &input{
		reader:     bufio.NewReaderSize(stream, readBufferBytes),
		format:     format,
		lineBytes:  delivery.lineBytes,
		batchBytes: delivery.batchBytes,
	}
}

// next waits for one line, and adds those that are at hand, so that no line waits for a later one.
func (in *input) next() (b batch) {
	for size := 0; len(b.records) == 0 || in.hasLineAtHand(); {
		record, err := in.nextRecord()
		if err != nil {
			return batch{b.records, err}
		}
		if size += record.ByteSize(recordFormat); size > in.batchBytes && len(b.records) > 0 {
			in.held = record
			break
		}
		b.records = append(b.records, record)
	}
	return b
}

func (in *input) hasLineAtHand() bool {
	buffered, _ := in.reader.Peek(in.reader.Buffered()) // can't fail within the buffer
	return bytes.IndexByte(buffered, '\n') >= 0
}

func (in *input) nextRecord() (record *sarama.ProducerMessage, err error) {
	if in.held != nil {
		record, in.held = in.held, nil
		return record, nil
	}
	if in.lines++; in.lines == 1 {
		if err := in.skipByteOrderMark(); err != nil {
			return nil, fmt.Errorf("line 1: %w", err)
		}
	}
	line, err := in.readLine()
	if err == nil {
		record, err = in.format.parse(line)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", in.lines, err)
	}
	return record, nil
}

// skipByteOrderMark drops UTF-8's. BOMOverride of x/text would also convert what begins like UTF-16, and hold back a
// first line of under three bytes.
func (in *input) skipByteOrderMark() error {
	const mark = "\ufeff"
	if first, err := in.reader.Peek(1); err != nil || first[0] != mark[0] {
		return err
	}
	head, err := in.reader.Peek(len(mark))
	if string(head) == mark {
		_, err = in.reader.Discard(len(mark))
	} else if errors.Is(err, io.EOF) {
		return nil // what there is makes a line
	}
	return err
}

// readLine returns a copy of the next line, without its LF or CRLF, or io.EOF after the last one.
func (in *input) readLine() ([]byte, error) {
	line := []byte{} // not nil, which would be a null value
	for more := true; more && len(line) <= in.lineBytes; {
		piece, isPrefix, err := in.reader.ReadLine()
		if errors.Is(err, io.EOF) && len(line) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		line, more = append(line, piece...), isPrefix
	}
	if len(line) > in.lineBytes {
		return nil, fmt.Errorf("longer than the max.request.size of %d bytes", in.lineBytes)
	}
	return line, nil
}
