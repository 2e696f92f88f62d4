package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Goal is where a reset takes each partition.
type Goal struct {
	Kind  GoalKind
	Value int64 // an offset, a shift or Unix milliseconds
}

// GoalKind says how a Goal is found.
type GoalKind int

// The kinds of goals.
const (
	ToEarliest GoalKind = iota
	ToLatest
	ToCurrent
	ToOffset
	ToTime
	ShiftBy
)

// ParseTime reads Kafka's YYYY-MM-DDTHH:mm:SS.sss, which is in UTC unless a zone follows, as Unix milliseconds.
func ParseTime(text string) (int64, error) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		if at, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return max(at.UnixMilli(), 0), nil // the protocol gives negative times other meanings
		}
	}
	return 0, fmt.Errorf("%q is not a time such as 2026-03-02T08:00:00.000 or 2026-03-02T16:00:00.000+08:00", text)
}

type offsetMap = map[kafkaclient.Partition]int64

type newOffset struct {
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"new_offset"`
}

// Reset prints new offsets for groups without members, and stores them if the request says so.
func (a *Admin) Reset(ctx context.Context, r Request) error {
	var all []newOffset
	var rows [][]any
	err := a.forEach(ctx, r, func(group string) error {
		plan, err := a.plan(ctx, group, r)
		if err == nil && r.Execute && len(plan) > 0 {
			as := kafkaclient.Membership{Group: group, Generation: sarama.GroupGenerationUndefined}
			err = a.persist(ctx, func() error { return a.cluster.Commit(ctx, as, plan, a.patience) })
		}
		if err != nil {
			return err
		}
		for _, p := range slices.SortedFunc(maps.Keys(plan), kafkaclient.Partition.Compare) {
			all, rows = append(all, newOffset{group, p.Topic, p.Number, plan[p]}), append(rows, []any{group, p.Topic, p.Number, plan[p]})
		}
		return nil
	})
	if r.JSON {
		return errors.Join(err, printJSON(a.out, all))
	}
	if len(rows) == 0 {
		return err
	}
	return errors.Join(err, printTable(a.out, []column{groupColumn, topicColumn, partitionColumn, fixed("NEW-OFFSET", 0)}, rows))
}

func (a *Admin) plan(ctx context.Context, group string, r Request) (offsetMap, error) {
	g, err := a.inspect(ctx, group)
	if err != nil {
		return nil, err
	}
	if g.State != empty && g.State != dead {
		return nil, fmt.Errorf("offsets can only be reset while a group has no members, but its state is %s; stop them, or wait out the session of one that has crashed", g.State)
	}
	committed, err := a.committed(ctx, group)
	if err != nil {
		return nil, err
	}
	partitions := slices.SortedFunc(maps.Keys(committed), kafkaclient.Partition.Compare)
	if len(r.Topics) > 0 {
		partitions, err = a.resolve(ctx, r.Topics)
	} else if g.State == dead {
		err = sarama.ErrGroupIDNotFound
	}
	if err != nil {
		return nil, err
	}
	return a.aim(ctx, r.Goal, partitions, committed)
}

// aim keeps each new offset within its partition's log.
func (a *Admin) aim(ctx context.Context, goal Goal, partitions []kafkaclient.Partition, committed offsetMap) (offsetMap, error) {
	times := []int64{sarama.OffsetOldest, sarama.OffsetNewest}
	if goal.Kind == ToTime {
		times = append(times, goal.Value)
	}
	at, err := a.offsetsAt(ctx, partitions, times)
	if err != nil {
		return nil, err
	}
	plan := offsetMap{}
	for _, p := range partitions {
		first, end := at[sarama.OffsetOldest][p], at[sarama.OffsetNewest][p]
		wanted, err := goal.offset(first, end, lookup(committed, p), at[goal.Value][p])
		if err != nil {
			return nil, fmt.Errorf("%v: %w", p, err)
		}
		if plan[p] = min(max(wanted, first), end); plan[p] != wanted {
			fmt.Fprintf(a.log, "Warning: offset %d is outside %v, which goes from %d to %d; using %d.\n", wanted, p, first, end, plan[p])
		}
	}
	return plan, nil
}

func (g Goal) offset(first, end int64, current *int64, atTime int64) (int64, error) {
	switch {
	case g.Kind == ToEarliest:
		return first, nil
	case g.Kind == ToOffset:
		return g.Value, nil
	case g.Kind == ToTime && atTime >= 0:
		return atTime, nil
	case g.Kind == ToCurrent && current != nil:
		return *current, nil
	case g.Kind == ShiftBy && current == nil:
		return 0, errors.New("the group has no offset there to shift")
	case g.Kind == ShiftBy:
		return *current + min(g.Value, math.MaxInt64-*current), nil
	}
	return end, nil
}

func (a *Admin) offsetsAt(ctx context.Context, partitions []kafkaclient.Partition, times []int64) (map[int64]offsetMap, error) {
	at := map[int64]offsetMap{}
	err := a.persist(ctx, func() error {
		layout, err := a.cluster.Layout(ctx)
		for i := 0; i < len(times) && err == nil; i++ {
			at[times[i]], err = a.cluster.Offsets(ctx, layout, partitions, times[i], sarama.ReadUncommitted)
		}
		return err
	})
	return at, err
}
