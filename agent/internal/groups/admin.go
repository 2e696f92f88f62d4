// Package groups does the work of `agent groups`.
package groups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v5"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

// View is what --describe shows of a group.
type View int

// The views.
const (
	Offsets View = iota
	Members
	State
)

// Request is what the user asked for. Each action reads the fields that concern it.
type Request struct {
	Groups  []string // empty: all
	Topics  []Scope  // empty: all in which the group has offsets
	View    View
	States  []string // list only groups in one of these
	Verbose bool
	Goal    Goal
	Execute bool
	JSON    bool
}

// Admin manages one cluster's groups.
type Admin struct {
	cluster  *kafkaclient.Cluster
	out, log io.Writer     // for results; for remarks
	patience time.Duration // with each step, while coordinators and leaders move
}

// Connect connects to a cluster until Close.
func Connect(ctx context.Context, target kafkacli.Target, patience time.Duration, out, log io.Writer) (*Admin, error) {
	cluster, err := target.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return &Admin{cluster, out, log, patience}, nil
}

// Close closes the connections.
func (a *Admin) Close() { a.cluster.Close() }

// persist repeats attempt until it succeeds, is refused for a reason that time won't mend, or has had its time.
func (a *Admin) persist(ctx context.Context, attempt func() error) (last error) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		if last = attempt(); last == nil || !passing(last) {
			return struct{}{}, nil
		}
		return struct{}{}, last
	}, backoff.WithBackOff(retry.NewBackOff()), backoff.WithMaxElapsedTime(a.patience))
	return last
}

func passing(err error) bool {
	return !errors.As(err, new(sarama.KError)) || kafkaclient.IsAny(err,
		sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrOffsetsLoadInProgress,
		sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrOffsetNotAvailable,
		sarama.ErrBrokerNotAvailable, sarama.ErrRequestTimedOut)
}

func (a *Admin) askCoordinator(ctx context.Context, group string, ask func(*sarama.Broker) error) error {
	return a.persist(ctx, func() error { return a.cluster.AskCoordinator(ctx, group, a.patience, ask) })
}

func (a *Admin) committed(ctx context.Context, group string) (offsets map[kafkaclient.Partition]int64, err error) {
	err = a.persist(ctx, func() (err error) {
		offsets, err = a.cluster.Committed(ctx, group, a.patience)
		return err
	})
	return offsets, err
}

func (a *Admin) layout(ctx context.Context) (layout kafkaclient.Layout, err error) {
	err = a.persist(ctx, func() (err error) {
		layout, err = a.cluster.Layout(ctx)
		return err
	})
	return layout, err
}

// forEach goes on past a group that fails, and reports all that did.
func (a *Admin) forEach(ctx context.Context, r Request, do func(group string) error) error {
	names := slices.Compact(slices.Sorted(slices.Values(r.Groups)))
	if len(names) == 0 {
		all, err := a.list(ctx)
		if err != nil {
			return err
		}
		for _, group := range all {
			names = append(names, group.Group)
		}
	}
	var failures []error
	for _, name := range names {
		if err := do(name); err != nil {
			failures = append(failures, fmt.Errorf("group %q: %w", name, explain(err)))
		}
	}
	return errors.Join(failures...)
}

// explain replaces Sarama's text for the refusals that users meet.
func explain(err error) error {
	switch {
	case errors.Is(err, sarama.ErrGroupIDNotFound):
		return errors.New("it does not exist")
	case kafkaclient.IsAny(err, sarama.ErrNonEmptyGroup, sarama.ErrUnknownMemberId):
		return errors.New("it has members; stop them first")
	case errors.Is(err, sarama.ErrGroupSubscribedToTopic):
		return errors.New("the group's members are reading this topic")
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		return errors.New("there is no such topic or partition")
	}
	return err
}

// printJSON prints an empty array for no items.
func printJSON[Item any](out io.Writer, items []Item) error {
	return json.NewEncoder(out).Encode(append([]Item{}, items...))
}
