//go:build interop

package broker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

var (
	firstSequence = flag.Uint64("first-sequence", 1, "the seed of the first sequence of the differential test")
	sequences     = flag.Uint64("sequences", 30, "how many sequences the differential test sends")
)

const stepsPerSequence = 150

// side is one broker's part in a sequence. Both sides draw the same numbers, and so send the same requests.
type side struct {
	*conn
	*rand.Rand
	prefix  string // of the sequence's topics and groups
	members []*member
	trimmed map[string]bool // the topics that have lost records

	// producers is the first of two ids. They change when a partition appears, since here a batch may
	// not overtake one that was refused before that, and in Apache Kafka it may.
	producers int64
}

// A step sends requests, and returns what was asked, and all of the answer that must be the same.
type step func(*side) (asked, answer string)

func newSide(t *testing.T, addr string, seed uint64) *side {
	s := &side{conn: dial(t, addr), Rand: rand.New(rand.NewPCG(seed, 0)), prefix: fmt.Sprintf("seed%d-", seed), trimmed: map[string]bool{}}
	for _, name := range []string{"a", "b"} {
		s.members = append(s.members, s.newMember(s.prefix+name, s.prefix+"a"))
	}
	return s
}

func oneOf[T any](s *side, choices ...T) T { return choices[s.IntN(len(choices))] }

func TestDifferentialAgainstApacheKafka(t *testing.T) {
	apache, err := apachekafka.Start(apachekafka.Config{})
	must(t, err)
	defer apache.Close()
	ours, answers := start(t), map[string]bool{}
	for seed := *firstSequence; seed < *firstSequence+*sequences; seed++ {
		t.Run(fmt.Sprint("sequence ", seed), func(t *testing.T) {
			we, they := newSide(t, ours.broker.Addr(), seed), newSide(t, apache.Addr(), seed)
			var history []string
			for range stepsPerSequence {
				asked, got := oneOf(we, steps...)(we)
				_, want := oneOf(they, steps...)(they)
				if history = append(history, asked+": "+want); got != want {
					t.Fatalf("%s\nwhere we answer: %s", strings.Join(history[max(0, len(history)-12):], "\n"), got)
				}
				answers[strings.Fields(asked)[0]+" "+strings.Fields(want)[0]] = true
			}
		})
	}
	t.Logf("%d requests, with %d different pairs of API and error code", *sequences*stepsPerSequence, len(answers))
}
