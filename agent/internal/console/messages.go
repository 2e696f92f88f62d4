package console

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/internal/kafkaclient"
)

type messagesData struct {
	Query      *query
	Topic      *brokerview.Topic
	Partition  int32
	Charset    string
	Start, End int64
	// Note says why the page begins elsewhere than was asked for.
	Note        string
	Rows        []messageRow
	NewestFirst bool
	// Undecodable means that some bytes on the page are not in the charset.
	Undecodable                  bool
	Oldest, Older, Newer, Newest string
}

// messageRow is an entry or, with Missing, that many offsets from Offset on that hold nothing.
type messageRow struct {
	entry
	Missing int64
}

// Last is the last offset of a gap.
func (m messageRow) Last() int64 { return m.Offset + m.Missing - 1 }

// LastOffset is that of the newest entry.
func (d messagesData) LastOffset() int64 { return d.End - 1 }

// read opens the partition that the query names, or else the first that has records, and lends it to use.
func (c *Console) read(r *request, view *brokerview.View, room room, use func(*partitionLog, *messagesData) error) (*messagesData, error) {
	q := r.query
	topic, err := findTopic(view, q.required("topic"))
	number, given := q.number("partition", 0)
	lens := lens{q.charset(), room}
	if err != nil || q.err != nil {
		return nil, err
	}
	if !given {
		number = int64(max(0, slices.IndexFunc(topic.Partitions, func(p brokerview.Partition) bool { return p.End > p.Start })))
	}
	if number >= int64(len(topic.Partitions)) {
		return nil, notFound("Topic %q has no partition %d: it has %s, counted from 0.", topic.Name, number, plural(len(topic.Partitions), "partition"))
	}
	if err := c.readers.Acquire(r.ctx, 1); err != nil {
		return nil, fmt.Errorf("other pages are reading: %w", context.Cause(r.ctx))
	}
	defer c.readers.Release(1)
	cluster := c.connect(r)
	defer cluster.Close()
	log, err := openLog(r.ctx, cluster, kafkaclient.Partition{Topic: topic.Name, Number: int32(number)}, lens)
	if err != nil {
		return nil, err
	}
	d := &messagesData{Query: q, Topic: topic, Partition: log.Number, Charset: lens.charset.name, Start: log.start, End: log.end}
	return d, use(log, d)
}

func (c *Console) messagesPage(r *request, view *brokerview.View) (page, error) {
	q := r.query
	offset, byOffset := q.number("offset", 0)
	before, byBefore := q.number("before", 0)
	moment, byTime := q.moment("time", r.snapshot.Time.Local())
	if byOffset && byTime || byBefore && (byOffset || byTime) {
		q.refuse(`Give only one of "offset", "time" and "before".`)
	}
	orders := []string{"newest", "oldest"}
	if byOffset || byTime {
		slices.Reverse(orders)
	}
	order := q.choice("order", orders...)
	d, err := c.read(r, view, rowRoom, func(log *partitionLog, d *messagesData) (err error) {
		var s stretch
		if byTime {
			if offset, err = log.offsetAt(moment); err != nil {
				return err
			}
		}
		switch {
		case byTime && offset == log.end:
			d.Note = "No message is as late as that. These are the newest."
		case byOffset && offset >= log.end && log.end > log.start:
			d.Note = fmt.Sprintf("Offset %d has not been written yet. These are the newest.", offset)
		case byOffset && offset < log.start || byBefore && before <= log.start && log.start > 0:
			d.Note = fmt.Sprintf("All before offset %d has been deleted.", log.start)
		}
		switch {
		case (byOffset || byTime) && offset < log.end:
			s, err = log.forward(max(offset, log.start), pageRows)
		case byBefore:
			s, err = log.backward(min(max(before, log.start), log.end), pageRows)
		default:
			s, err = log.backward(log.end, pageRows)
		}
		d.fill(s, order)
		return err
	})
	if d == nil || err != nil {
		return page{}, err
	}
	return page{title: "Messages of " + d.Topic.Name, body: d, still: byOffset || byBefore || byTime}, nil
}

func (d *messagesData) fill(s stretch, order string) {
	next := s.from
	gapUpTo := func(offset int64) {
		if offset > next {
			d.Rows = append(d.Rows, messageRow{entry{Offset: next}, offset - next})
		}
	}
	for _, e := range s.entries {
		gapUpTo(e.Offset)
		d.Rows, next, d.Undecodable = append(d.Rows, messageRow{entry: e}), e.Offset+1, d.Undecodable || e.Undecodable()
	}
	gapUpTo(s.to)
	if d.NewestFirst = order == "newest"; d.NewestFirst {
		slices.Reverse(d.Rows)
	}
	at := func(pairs ...any) string {
		return d.Query.With(append([]any{"partition", d.Partition, "offset", "", "before", "", "time", "", "order", order}, pairs...)...)
	}
	if d.Newest = at("order", ""); s.from > d.Start {
		d.Oldest, d.Older = at("offset", d.Start, "order", ""), at("before", s.from)
	}
	if s.to < d.End {
		d.Newer = at("offset", s.to)
	}
}

// messageData has one row.
type messageData struct{ *messagesData }

func (c *Console) messagePage(r *request, view *brokerview.View) (page, error) {
	offset, given := r.query.number("offset", 0)
	if !given {
		r.query.refuse(`The address lacks the parameter "offset".`)
	}
	d, err := c.read(r, view, pageRoom, func(log *partitionLog, d *messagesData) error {
		s, err := log.forward(max(offset, log.start), 1)
		if err == nil && (len(s.entries) == 0 || s.entries[0].Offset != offset) {
			return notFound("There is no message at offset %d of %v.", offset, log.Partition)
		}
		d.fill(s, "oldest")
		return err
	})
	if d == nil || err != nil {
		return page{}, err
	}
	return page{title: fmt.Sprintf("Offset %d of %s", offset, d.Topic.Name), body: messageData{d}, still: true}, nil
}
