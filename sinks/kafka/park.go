package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

const (
	// parkDelay gathers a refused topic's events, so that a trickle of them does not make a file each.
	parkDelay = 500 * time.Millisecond
	// parkedFileBytes is about the most of events that a file holds.
	parkedFileBytes = 512 << 10
	// maxLoadedBytes is how much of the files may be in memory, give or take one.
	maxLoadedBytes = 2 << 20

	keepingEvents = "keeping events for refused topics"
)

// parking is the producer's account of the events that wait on disk for their topics.
type parking struct {
	bytes       int64
	shownBytes  int64
	loadedBytes int
	lastSerial  uint64
	writing     bool // one topic at a time, which bounds the copies
	full        bool // as last reported
}

// adopt takes over the files that an earlier producer has left.
func (p *producer) adopt(files []backlog.File) {
	p.parking.shownBytes = -1
	for _, f := range files {
		t := p.activate(f.Topic)
		t.files = append(t.files, f)
		p.parking.bytes += f.Bytes
		p.parking.lastSerial = max(p.parking.lastSerial, f.Serial)
	}
}

// backlogFull stops the intake. What the producer holds by then is still written, so a transaction can always end.
func (p *producer) backlogFull() bool { return p.parking.bytes >= int64(p.MaxWaitingSize) }

// tendBacklog moves events to disk while their topic is refused, and back when it may not be.
func (p *producer) tendBacklog(next *agenda) error {
	closing := p.txn != nil && p.txn.closing
	for _, t := range p.active {
		var err error
		switch {
		case t.refused && t != p.fixed, t.refused && t.backlogged() && closing:
			if p.shouldPark(t, next) {
				err = p.parkAll(t)
			}
		case t.ready && t.backlogged() && len(t.waiting) > 0 && !p.parking.writing:
			// Neither a commit nor another topic's file waits until this topic has caught up.
			if closing || slices.ContainsFunc(t.waiting, func(r run) bool { return r.parcel.delivery == nil }) {
				p.park(t, t.takeWaiting())
			}
		}
		for err == nil && !closing && t.mayLoad() && p.parking.loadedBytes < maxLoadedBytes {
			err = p.load(t)
		}
		if err != nil {
			return err
		}
	}
	if p.parking.bytes != p.parking.shownBytes {
		p.parking.shownBytes = p.parking.bytes
		p.env.Status.SetProgress(0, p.parking.bytes)
	}
	if full := p.backlogFull(); full != p.parking.full {
		var err error
		if p.parking.full = full; full {
			err = fmt.Errorf("they fill the sink's max_waiting_size, %v, so all topics wait", p.MaxWaitingSize)
		}
		p.troubles.report(keepingEvents, err)
	}
	if p.parking.full && slices.ContainsFunc(p.active, func(t *topic) bool { return t.refused }) {
		p.env.Status.SetFailing(true)
	}
	return nil
}

func (p *producer) shouldPark(t *topic, next *agenda) bool {
	if p.parking.writing || slices.ContainsFunc(t.partitions, func(pa *partition) bool { return pa.inFlight > 0 }) {
		return false
	}
	sent := t.loaded != nil || slices.ContainsFunc(t.partitions, (*partition).busy)
	return (sent || len(t.waiting) > 0) && next.ripe(t.refusedSince.Add(creationGrace)) &&
		(sent || p.draining || p.hurried() || next.ripe(t.waitingSince.Add(parkDelay)))
}

// parkAll frees the memory of all that a refused topic has.
func (p *producer) parkAll(t *topic) error {
	if t.untold != nil {
		p.troubles.report(t.lookingUp(), t.untold)
	}
	for _, partition := range t.partitions {
		if err := p.withdraw(partition); err != nil {
			return err
		}
	}
	runs := t.takeWaiting()
	if len(runs) > 0 {
		t.examined = true
	}
	if own, records := t.leadingOwn(runs); t.loaded != nil && records == t.loaded.events.Len() {
		p.letGo(t.loaded) // its file stays as it is
		runs = runs[own:]
	}
	if len(runs) > 0 {
		p.park(t, runs)
	}
	return nil
}

// leadingOwn counts the first runs that are of the topic's loaded file, and their records.
func (t *topic) leadingOwn(runs []run) (own, records int) {
	for ; own < len(runs) && runs[own].parcel == t.loaded; own++ {
		records += runs[own].to - runs[own].from
	}
	return own, records
}

// lot is the records of one file that is to be written.
type lot struct {
	serial uint64
	runs   []run
}

// lots divides runs among files. What is left of the loaded file takes that one's place in the order.
func (p *producer) lots(t *topic, runs []run) (lots []lot) {
	own, _ := t.leadingOwn(runs)
	if own > 0 {
		lots = append(lots, lot{t.loaded.file.Serial, runs[:own]})
	}
	bytes := parkedFileBytes
	for parcel, i := range recordsOf(runs[own:]) {
		if bytes >= parkedFileBytes {
			p.parking.lastSerial++
			lots, bytes = append(lots, lot{serial: p.parking.lastSerial}), 0
		}
		if last := &lots[len(lots)-1]; !extend(last.runs, parcel, i) {
			last.runs = append(last.runs, run{parcel, i, i + 1})
		}
		// Each event gets its own copy of the headers that its batch shared.
		bytes += parcel.recordBytes(i) + 256
	}
	return lots
}

func (p *producer) park(t *topic, runs []run) {
	lots, tag := p.lots(t, runs), ""
	if p.txn != nil {
		tag = p.txn.tag
	}
	t.parking, p.parking.writing = true, true
	p.errand(func() func() error {
		files := make([]backlog.File, len(lots))
		for i, l := range lots {
			var err error
			if files[i], err = p.writeLot(t.name, l, tag); err != nil {
				return func() error { return err }
			}
		}
		return func() error {
			p.onParked(t, files, runs)
			return nil
		}
	})
}

// writeLot tries until the file is on disk. An error means that the producer has stopped.
func (p *producer) writeLot(topic string, l lot, tag string) (file backlog.File, err error) {
	b := event.New("")
	defer b.Release()
	var headers []event.Header
	for parcel, i := range recordsOf(l.runs) {
		headers = parcel.events.AppendHeaders(headers[:0], i)
		b.Append(parcel.events.Body(i), parcel.events.Time(i), event.Range{}, headers...)
	}
	err = retry.Forever(p.ctx, func() (err error) {
		file, err = p.backlog.Add(topic, l.serial, tag, b)
		p.env.Status.Report("storing events for a refused topic", err)
		return err
	})
	if err == nil {
		p.env.Status.Count("waited_events", int64(b.Len()))
	}
	return file, err
}

func (p *producer) onParked(t *topic, files []backlog.File, runs []run) {
	t.parking, p.parking.writing = false, false
	t.files = append(t.files, files...)
	slices.SortStableFunc(t.files, func(a, b backlog.File) int { return cmp.Compare(a.Serial, b.Serial) })
	for _, f := range files {
		p.parking.bytes += f.Bytes
	}
	if p.txn != nil {
		p.txn.files = append(p.txn.files, files...)
	}
	p.release(runs)
}

// mayLoad is also true for a topic that is refused, if changed settings may send its events elsewhere.
func (t *topic) mayLoad() bool {
	return len(t.files) > 0 && !t.files[0].Pending() && t.loaded == nil && !t.parking && (t.ready || !t.examined)
}

// load takes a topic's first file in as if it came from the channel, so its expressions are worked out again.
func (p *producer) load(t *topic) error {
	file := t.files[0]
	b, err := file.Read()
	if errors.Is(err, backlog.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		p.env.Status.Count("lost_batches", 1)
		p.env.Log.Error("skipping a file of events that waited for their topic", "error", err)
		p.forgetFile(file)
		return nil
	} else if err != nil {
		return err
	}
	t.loaded = p.wrap(b)
	t.loaded.file = file
	p.parking.loadedBytes += t.loaded.bytes
	p.accept(t.loaded)
	return nil
}

// finishFile is for a file whose events are all settled.
func (p *producer) finishFile(file backlog.File) {
	if p.txn != nil {
		p.txn.sent = append(p.txn.sent, file)
	} else if err := file.Remove(); err != nil {
		p.env.Log.Error("can't remove events that were sent, so the next run repeats them", "error", err)
	}
	p.forgetFile(file)
}

func (p *producer) forgetFile(file backlog.File) {
	t := p.topics[file.Topic]
	p.parking.bytes -= file.Bytes
	if t.files = t.files[1:]; !t.backlogged() {
		p.offerAgain(t, time.Now())
	}
}
