package groups

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Scope is a topic, or some of its partitions.
type Scope struct {
	topic   string
	numbers []int32 // nil: all
}

// ParseScope reads "logs" or "logs:0,1".
func ParseScope(text string) (Scope, error) {
	topic, list, some := strings.Cut(text, ":")
	scope := Scope{topic: topic}
	if err := kafkaclient.CheckTopic(topic); err != nil || !some {
		return scope, err
	}
	for word := range strings.SplitSeq(list, ",") {
		number, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
		if err != nil || number < 0 {
			return scope, fmt.Errorf("%q in %q is not a partition's number", word, text)
		}
		scope.numbers = append(scope.numbers, int32(number))
	}
	return scope, nil
}

// resolve lists the scopes' partitions in order, and refuses any that does not exist.
func (a *Admin) resolve(ctx context.Context, scopes []Scope) ([]kafkaclient.Partition, error) {
	layout, err := a.layout(ctx)
	if err != nil {
		return nil, err
	}
	chosen := map[kafkaclient.Partition]bool{}
	for _, scope := range scopes {
		all := layout.PartitionsOf(scope.topic)
		if len(all) == 0 {
			return nil, fmt.Errorf("topic %q does not exist", scope.topic)
		}
		for _, number := range scope.numbers {
			if int(number) >= len(all) {
				return nil, fmt.Errorf("topic %q has partitions 0 to %d, not %d", scope.topic, len(all)-1, number)
			}
		}
		for _, p := range all {
			if scope.numbers == nil || slices.Contains(scope.numbers, p.Number) {
				chosen[p] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), kafkaclient.Partition.Compare), nil
}
