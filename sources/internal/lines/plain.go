package lines

import (
	"bytes"
	"context"

	"github.com/millrace/millrace/pipelines/event"
)

// takePlain is the short way for most input. It takes the whole lines that are pending if none needs
// decoding, which one look at them all tells, and stops at the first that is too long.
func (r *Reader) takePlain(ctx context.Context) error {
	s := &r.split
	if s.at.Offset == 0 || s.at.InLine || s.at.Ended || s.searched > readBytes {
		return nil
	}
	run := s.pending()
	if run = run[:bytes.LastIndexByte(run, '\n')+1]; !s.charset.Unchanged(run) {
		return nil
	}
	for len(run) > 0 {
		whole := bytes.IndexByte(run, '\n') + 1
		body := run[:whole-1]
		if whole > 1 && run[whole-2] == '\r' {
			body = run[:whole-2]
		}
		if len(body) > s.maxEventBytes {
			break
		}
		if isFull(r.batch, len(body)) {
			if err := r.emit(ctx); err != nil {
				return err
			}
		}
		if r.batch == nil {
			r.begin(&r.batch, len(body))
		}
		r.batch.Append(body, r.readAt, event.Range{Begin: s.at.Offset, End: s.at.Offset + int64(whole)})
		s.skip(whole)
		run = run[whole:]
	}
	return nil
}
