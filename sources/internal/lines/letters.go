package lines

import (
	"context"
	"slices"
	"strconv"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
)

// These keep Position.Mark and Position.Shift with a dead letter, whose body lacks what set them.
const (
	markHeader  = "byte_order_mark"
	shiftHeader = "shift"
)

func withShift(headers []event.Header, shift charset.Shift) []event.Header {
	if shift == 0 {
		return headers
	}
	return append(slices.Clip(headers), event.Header{Name: shiftHeader, Value: strconv.Itoa(int(shift))})
}

func notValid(c *charset.Charset) string { return "the line is not valid " + c.Name() }

// textCharset returns the charset of the input's text, which in a container log is not its lines'.
func (r *Reader) textCharset() *charset.Charset { return r.format.charsetFor(r.split.at.Mark) }

func (r *Reader) storeLetters(ctx context.Context) error {
	letters := r.letters
	if letters == nil {
		return nil
	}
	r.letters = nil
	defer letters.Release()
	if mark := r.split.at.Mark; mark != "" {
		letters.SetHeader(event.Header{Name: markHeader, Value: mark})
	}
	return r.format.env.DeadLetters.Put(ctx, letters, r.takeReason())
}

// takeReason describes the bad bytes since the last dead letter.
func (r *Reader) takeReason() string {
	bad := r.tally.unlogged
	r.tally.unlogged = badText{}
	reason := notValid(r.textCharset()) + " at offset " + strconv.FormatInt(bad.firstAt, 10)
	if bad.isUTF8 {
		reason += "; " + utf8Hint
	}
	return reason
}

// Revise is optional.Reviser for the dead letters of this format's Readers.
func (f *Format) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	good := event.New("")
	stillBad := map[*charset.Charset][]int{}
	for i := range letters.Len() {
		mark, _ := letters.Header(i, markHeader)
		c := f.charsetFor(mark)
		shiftText, _ := letters.Header(i, shiftHeader)
		shift, _ := strconv.Atoi(shiftText) // zero without the header
		if pieces, ok := f.decodeLetter(c, letters.Body(i), charset.Shift(shift)); ok {
			appendRevised(good, letters, i, pieces)
		} else {
			stillBad[c] = append(stillBad[c], i)
		}
	}
	for c, indexes := range stillBad {
		bad := letters.Select(indexes...)
		err := f.env.DeadLetters.Put(ctx, bad, notValid(c))
		bad.Release()
		if err != nil {
			good.Release()
			return nil, err
		}
	}
	return good, nil
}

// decodeLetter returns the pieces of raw, or false if it is still to be rejected.
func (f *Format) decodeLetter(c *charset.Charset, raw []byte, shift charset.Shift) (pieces [][]byte, ok bool) {
	for len(raw) > 0 {
		var scratch []byte
		var d charset.Decoded
		c.Decode(&d, &scratch, raw, shift, f.maxEventBytes)
		if f.rejects(c, &d) {
			return nil, false
		}
		pieces, raw, shift = append(pieces, d.Text), raw[d.Used:], d.Shift
	}
	return pieces, true
}

// appendRevised adds the pieces of letter i, which may itself be a piece of a line.
func appendRevised(to, letters *event.Batch, i int, pieces [][]byte) {
	headers := slices.DeleteFunc(letters.AppendHeaders(nil, i), func(h event.Header) bool {
		return h.Name == markHeader || h.Name == shiftHeader || h.Name == splitHeader
	})
	was, _ := letters.Header(i, splitHeader)
	for n, text := range pieces {
		continues := n > 0 || was == "middle" || was == "last"
		unfinished := n < len(pieces)-1 || was == "first" || was == "middle"
		to.Append(text, letters.Time(i), letters.Range(i), slices.Concat(headers, splitHeaders(continues, unfinished))...)
	}
}
