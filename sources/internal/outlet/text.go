package outlet

import (
	"bytes"
	"context"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
)

// Text makes events of one stream of text, such as a connection or a pipe. It is for one goroutine.
type Text struct {
	to          *Outlet
	reader      *lines.Reader
	holdTimeout time.Duration
	// unsent counts the bytes that were taken and are in no batch yet.
	unsent int64
	// failed says that the outlet's context ended while dead letters were being stored.
	failed bool
}

// NewText returns a Text that gives its batches, which are never empty, to emit.
func (o *Outlet) NewText(format *lines.Format, place string, headers []event.Header, emit func(*event.Batch)) *Text {
	t := &Text{to: o, holdTimeout: format.HoldTimeout()}
	var sent int64
	t.reader = format.NewReader(lines.Input{
		Place: place, Headers: headers, NoSum: true,
		Emit: func(_ context.Context, b *event.Batch, end lines.Position) error {
			t.unsent, sent = t.unsent-(end.Offset-sent), end.Offset
			if b.Len() == 0 {
				b.Release()
			} else {
				emit(b)
			}
			return nil
		},
	})
	return t
}

// Take emits the events that data completes, or all if the stream has ended. If it holds a multiline
// event back, it returns how long the stream may be quiet before a call without data is due.
func (t *Text) Take(data []byte, ended bool) (patience time.Duration) {
	t.unsent += int64(len(data))
	if t.failed = t.failed || t.take(t.to.ctx, data, ended) != nil; t.failed {
		t.to.Lose(0, int(t.unsent))
		t.unsent = 0
		return 0
	}
	if held, _ := t.reader.Holds(); held {
		return t.holdTimeout
	}
	return 0
}

// IsBetweenLines reports whether a new Text would read the next bytes as this one does.
func (t *Text) IsBetweenLines() bool { return t.reader.IsBetweenLines() }

func (t *Text) take(ctx context.Context, data []byte, ended bool) error {
	for rest := bytes.NewReader(data); rest.Len() > 0; {
		if err := t.reader.Fill(ctx, rest); err != nil {
			return err
		}
	}
	switch {
	case ended:
		return t.reader.End(ctx)
	case len(data) == 0:
		return t.reader.Release(ctx)
	}
	return t.reader.Flush(ctx)
}
