//go:build interop

package jobs

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// output follows the committed records of a topic.
type output struct {
	t       *testing.T
	client  *kgo.Client
	records []*kgo.Record
}

func follow(t *testing.T, brokers []string, topic string) *output {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.MetadataMaxAge(time.Second), kgo.FetchMaxWait(250*time.Millisecond))
	must(t, err)
	t.Cleanup(client.Close)
	return &output{t: t, client: client}
}

// read returns all that has come so far. The client itself retries what a failover causes.
func (o *output) read() []*kgo.Record {
	for {
		ctx, cancel := context.WithTimeout(o.t.Context(), 20*time.Millisecond)
		more := o.client.PollFetches(ctx).Records()
		cancel()
		if len(more) == 0 {
			return o.records
		}
		o.records = append(o.records, more...)
	}
}

// A check returns nil if the records are the whole result of the lines, and errWrong if they can never become it.
type check func(lines []logLine, records []*kgo.Record) error

// everyCountOnce wants the counts of each level to go 1, 2, 3, up to its number of lines.
func everyCountOnce(lines []logLine, records []*kgo.Record) error {
	counts := map[string]int{}
	for _, record := range records {
		level := string(record.Key)
		counts[level]++
		if string(record.Value) != strconv.Itoa(counts[level]) {
			return fmt.Errorf("%w: count number %d of %s, at offset %d, is %s", errWrong, counts[level], level, record.Offset, record.Value)
		}
	}
	return lastCounts(lines, records)
}

// lastCounts wants the last count of each level to be its number of lines.
func lastCounts(lines []logLine, records []*kgo.Record) error {
	got, want := map[string]int{}, map[string]int{}
	for _, line := range lines {
		want[line.level]++
	}
	for _, record := range records {
		level := string(record.Key)
		count, err := strconv.Atoi(string(record.Value))
		if err != nil || count > want[level] {
			return fmt.Errorf("%w: a count of %s is %s, and it has %d lines", errWrong, level, record.Value, want[level])
		}
		got[level] = count
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the counts are %v, want %v", got, want)
	}
	return nil
}

// everyAlertOnce wants each warning and error, keyed by its topic.
func everyAlertOnce(lines []logLine, records []*kgo.Record) error {
	return eachOnce(lines, records, func(line logLine) (key string, wanted bool) {
		return line.topic, line.level == "WARN" || line.level == "ERROR"
	})
}

func eachOnce(lines []logLine, records []*kgo.Record, choose func(logLine) (key string, wanted bool)) error {
	missing := map[[2]string]bool{}
	for _, line := range lines {
		if key, wanted := choose(line); wanted {
			missing[[2]string{key, line.text}] = true
		}
	}
	for _, record := range records {
		pair := [2]string{string(record.Key), string(record.Value)}
		if !missing[pair] {
			return fmt.Errorf("%w: %q is a repeat, or was not wanted", errWrong, pair)
		}
		delete(missing, pair)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d lines have come, and %d have not", len(records), len(missing))
	}
	return nil
}
