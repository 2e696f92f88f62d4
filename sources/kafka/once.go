package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/millrace/millrace/internal/kafkaclient/consumer"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/cursor"
)

const cursorVersion = 1

func (*settings) RepeatsExactly() {}

// reading is one way through a partition, and a line of the cursor that docs/formats/kafka-cursor.md describes.
// Going back behind the group's offset, as an operator's reset does, begins another: those records are wanted again.
type reading struct {
	Group     string `json:"group"`
	Partition string `json:"partition"`
	Name      string `json:"name"`
	Committed int64  `json:"committed"`

	// Of this run: where the latest delivery ended, and the latest batch's stream and commit.
	next      int64
	stream    string
	committed <-chan struct{}
}

func (r reading) Valid() bool { return r.Partition != "" && r.Name != "" }

func (r reading) Place() (string, int64) { return r.Name, r.Committed }

// readings names the streams for exactly once. A stream is a reading's records of one leader epoch, so that
// a log which is cut and grows again can't give an offset of a stream to another record.
type readings struct {
	group   string
	file    cursor.File[reading]
	changed chan struct{}

	mu  sync.Mutex
	all map[string]*reading // by partition
}

func loadReadings(env component.Env, group string) (*readings, error) {
	rs := &readings{
		group: group, file: cursor.File[reading]{Env: env, Type: "kafka", Version: cursorVersion},
		changed: make(chan struct{}, 1), all: map[string]*reading{},
	}
	saved, _, err := rs.file.Load()
	for _, r := range saved {
		if r.Group == group {
			rs.all[r.Partition] = &r
		}
	}
	return rs, err
}

// noteCommit is told what the group has stored.
func (rs *readings) noteCommit(partition string, offset int64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.all[partition]; r != nil {
		r.Committed = offset
		select {
		case rs.changed <- struct{}{}:
		default:
		}
	}
}

// keepOnly forgets the partitions of topics that are deleted or no longer read, but for those with records on their way.
func (rs *readings) keepOnly(partitions map[string]bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.all, func(partition string, r *reading) bool { return !partitions[partition] && r.next <= r.Committed })
}

// of returns the reading that d belongs to, whose name is saved. An error means that ctx ended.
func (rs *readings) of(ctx context.Context, d *consumer.Delivery) (*reading, error) {
	rs.mu.Lock()
	r := rs.all[d.Stream]
	if r == nil {
		r = &reading{Group: rs.group, Partition: d.Stream}
		rs.all[d.Stream] = r
	}
	from := d.From
	if from < 0 || d.Jump != nil {
		from = d.Next
	}
	begins := r.Name == "" || from < r.Committed && (from != r.next || r.stream == "") || d.Jump != nil && d.Jump.To < d.Jump.From
	if r.next = d.Next; begins {
		r.Name, r.Committed = "kafka:"+rand.Text(), from
	}
	rs.mu.Unlock()
	if !begins {
		return r, nil
	}
	return r, retry.Forever(ctx, rs.save)
}

// enter returns the stream for the first of these records, and those that it holds. Commits keep their order only
// within a stream, so before another one begins, it waits for the last one's. The caller closes committed.
func (r *reading) enter(ctx context.Context, records []consumer.Record, committed <-chan struct{}) (string, []consumer.Record) {
	stream := cmp.Or(r.stream, r.Name)
	if len(records) > 0 {
		epoch := records[0].Epoch
		stream = r.Name + "@" + strconv.Itoa(int(epoch))
		if other := slices.IndexFunc(records, func(record consumer.Record) bool { return record.Epoch != epoch }); other >= 0 {
			records = records[:other]
		}
	}
	if stream != r.stream && r.committed != nil {
		select {
		case <-r.committed:
		case <-ctx.Done(): // Emit will fail
		}
	}
	r.stream, r.committed = stream, committed
	return stream, records
}

// save is called by one goroutine at a time.
func (rs *readings) save() error {
	var records []reading
	rs.mu.Lock()
	for _, partition := range slices.Sorted(maps.Keys(rs.all)) {
		records = append(records, *rs.all[partition])
	}
	rs.mu.Unlock()
	return rs.file.Save(records)
}
