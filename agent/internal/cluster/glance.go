package cluster

import (
	"context"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Outline is the cluster as one broker knows it, judged as 'agent cluster describe' does. -1 stands for a controller
// or a leader that is not there.
type Outline struct {
	ID         string
	Controller int32
	Members    []member          // by id
	Partitions []JudgedPartition // by topic and number
}

// JudgedPartition is a partition of an Outline.
type JudgedPartition struct {
	partition
	Internal, UnderReplicated, BelowMinimum bool
}

// Glance asks one of Millrace's brokers once, and waits for neither a controller nor another member.
func Glance(ctx context.Context, broker kmsg.Requestor) (Outline, error) {
	moves, err := listMoves(ctx, broker, int32(kafkaclient.RequestTimeout.Milliseconds()))
	if err != nil {
		return Outline{}, err
	}
	s, err := survey(ctx, broker, func(string) {})
	if err != nil {
		return Outline{}, err
	}
	s.addMoves(moves)
	minimum, err := s.minimumISR(ctx, broker, io.Discard) // it warns only of a topic that has just been deleted
	if err != nil {
		return Outline{}, err
	}
	outline := Outline{ID: s.id, Controller: s.controller, Members: s.members}
	for _, p := range s.partitions {
		outline.Partitions = append(outline.Partitions, JudgedPartition{p, p.internal, p.underReplicated(), p.belowMinimum(minimum)})
	}
	return outline, nil
}
