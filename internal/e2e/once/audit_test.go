//go:build linux

package once

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

var wordPattern = regexp.MustCompile(`<([a-z]+) (\d+)>`)

// destination is some topics that together must hold each word of some writers once.
type destination struct {
	topics  []string
	writers []string
}

// The routed writer's words go to one channel or the other, and the others' to both.
var destinations = []destination{
	{[]string{"sevens", "others"}, []string{"app", "pod", "spool"}},
	{[]string{"all"}, []string{"app", "pod", "spool"}},
	{[]string{"relayed"}, []string{"app", "pod", "spool"}},
	{[]string{"sevens", "others", "all"}, []string{"routed"}},
	{[]string{"sevens", "others", "relayed"}, []string{"routed"}},
}

type word struct {
	writer string
	number int
}

// tally is how often a read_committed consumer gets each word, by topic.
type tally map[string]map[word]int

func (b *testbed) read() (tally, error) {
	ctx, cancel := context.WithTimeout(b.t.Context(), agenttest.Patience)
	defer cancel()
	all := tally{}
	for _, topic := range topics {
		counts := map[word]int{}
		err := testrig.ReadCommitted(ctx, b.brokers.addrs[0], topic, func(record *kgo.Record) {
			for _, match := range wordPattern.FindAllSubmatch(record.Value, -1) {
				number, _ := strconv.Atoi(string(match[2])) // digits
				counts[word{string(match[1]), number}]++
			}
		})
		if err != nil {
			return nil, err
		}
		all[topic] = counts
	}
	return all, nil
}

// verdict lists the words that a destination lacks, and those that it has more than once.
type verdict struct{ lost, repeated []string }

func (all tally) judge(written map[string]int) (v verdict) {
	for _, d := range destinations {
		for _, writer := range d.writers {
			for number := range written[writer] {
				count := 0
				for _, topic := range d.topics {
					count += all[topic][word{writer, number}]
				}
				if count == 0 {
					v.lost = append(v.lost, fmt.Sprint(writer, " ", number, " in ", d.topics))
				} else if count > 1 {
					v.repeated = append(v.repeated, fmt.Sprint(writer, " ", number, " in ", d.topics))
				}
			}
		}
	}
	return v
}

func (v verdict) String() string {
	const shown = 10
	return fmt.Sprintf("%d lost %q, %d repeated %q", len(v.lost), v.lost[:min(len(v.lost), shown)], len(v.repeated), v.repeated[:min(len(v.repeated), shown)])
}
