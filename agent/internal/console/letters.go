package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines/event"
)

// sampleRoom is for the first event of each letter in the list.
var sampleRoom = room{bytes: 160}

type letterRow struct {
	deadletter.File
	// Unreadable is set in place of the rest.
	Unreadable error
	Origin     string
	Reason     string
	Time       time.Time
	Count      int
	Bytes      int64
	Events     []eventRow
}

func (l letterRow) Badge() badge {
	switch {
	case l.Unreadable != nil:
		return badge{bad, "unreadable"}
	case l.Queued:
		return badge{quiet, "queued"}
	}
	return badge{warning, "held"}
}

type eventRow struct {
	content
	// Number counts from one.
	Number int
	Time   time.Time
}

type lettersData struct {
	Held, Queued int
	Fill         *live.Fill
	Replay       string
	Rows         []letterRow
	Pager        pager
}

// listLetters returns the held letters, newest first, and then those that are queued.
func listLetters(s live.Snapshot) (files []deadletter.File, heldCount int, err error) {
	store := deadletter.In(s.DataDir)
	held, heldErr := store.Held()
	queued, queuedErr := store.Queued()
	slices.Reverse(held)
	return append(held, queued...), len(held), errors.Join(heldErr, queuedErr)
}

func replayCommand(s live.Snapshot) string {
	return "agent dead-letter replay --data-dir " + shellWord(s.DataDir)
}

func (c *Console) lettersPage(r *request) (page, error) {
	files, held, err := listLetters(r.snapshot)
	if err != nil {
		return page{}, err
	}
	d := lettersData{Held: held, Queued: len(files) - held, Replay: replayCommand(r.snapshot)}
	if store := findBlock(r.snapshot, "dead_letter"); store != nil {
		d.Fill = store.Fill
	}
	files, d.Pager = paged(r.query, "page", files)
	for _, file := range files {
		row, err := c.readLetter(r.ctx, file, lens{utf8Charset, sampleRoom}, func(count int) (from, to int) { return 0, min(count, 1) })
		if err != nil {
			return page{}, err
		}
		if !errors.Is(row.Unreadable, fs.ErrNotExist) { // else replayed meanwhile
			d.Rows = append(d.Rows, row)
		}
	}
	return page{title: lettersTab, body: d}, nil
}

// readLetter shows the events that choose picks, given their count.
func (c *Console) readLetter(ctx context.Context, file deadletter.File, lens lens, choose func(count int) (from, to int)) (letterRow, error) {
	if err := c.readers.Acquire(ctx, 1); err != nil {
		return letterRow{}, fmt.Errorf("read dead letters: %w", context.Cause(ctx))
	}
	defer c.readers.Release(1)
	row := letterRow{File: file}
	var letter deadletter.Letter
	if letter, row.Unreadable = file.Read(); row.Unreadable == nil {
		defer letter.Events.Release()
		row.Origin, row.Reason, row.Time = letter.Origin.String(), letter.Reason, letter.Time
		row.Count, row.Bytes = letter.Events.Len(), int64(letter.Events.Size())
		for i, to := choose(row.Count); i < to; i++ {
			row.Events = append(row.Events, showEvent(letter.Events, i, lens))
		}
	}
	return row, nil
}

func showEvent(b *event.Batch, i int, lens lens) eventRow {
	headers := b.AppendHeaders(nil, i)
	headerAt := func(h int) (_, _ []byte) { return []byte(headers[h].Name), []byte(headers[h].Value) }
	return eventRow{lens.content(nil, b.Body(i), len(headers), headerAt), i + 1, b.Time(i)}
}

type letterData struct {
	letterRow
	Query   *query
	Charset string
	Replay  string
	Pager   pager
	// Single means that one event is shown, at length.
	Single      bool
	Undecodable bool
}

func (c *Console) letterPage(r *request) (page, error) {
	q := r.query
	id, lens := q.required("id"), lens{q.charset(), rowRoom}
	number, single := q.number("event", 1)
	files, _, err := listLetters(r.snapshot)
	if err != nil {
		return page{}, err
	}
	at := slices.IndexFunc(files, func(f deadletter.File) bool { return f.ID == id })
	if at < 0 {
		return page{}, notFound("There is no dead letter %q. It may have been replayed or purged.", id)
	}
	if single {
		lens.room = pageRoom
	}
	d := letterData{Query: q, Charset: lens.charset.name, Replay: replayCommand(r.snapshot) + " " + shellWord(id), Single: single}
	d.letterRow, err = c.readLetter(r.ctx, files[at], lens, func(count int) (from, to int) {
		if single {
			return int(min(number-1, int64(count))), int(min(number, int64(count)))
		}
		_, d.Pager = paged(q, "page", make([]struct{}, count))
		return d.Pager.From - 1, d.Pager.To
	})
	if err == nil && single && d.Unreadable == nil && len(d.Events) == 0 {
		err = notFound("Dead letter %s has no event %d: it has %s.", id, number, plural(d.Count, "event"))
	}
	d.Undecodable = slices.ContainsFunc(d.Events, eventRow.Undecodable)
	return page{title: "Dead letter " + id, body: d, still: true}, err
}
