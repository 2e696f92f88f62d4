package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// Assignment says where a partition should be.
type Assignment struct {
	PartitionID
	Replicas []int32
}

// ReadAssignments reads a file in the format of kafka-reassign-partitions.sh.
func ReadAssignments(path string) ([]Assignment, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	assignments, err := parseAssignments(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return assignments, nil
}

type fileEntry struct {
	Topic     string   `json:"topic"`
	Partition *int32   `json:"partition"`
	Replicas  []int32  `json:"replicas"`
	LogDirs   []string `json:"log_dirs"`
}

func parseAssignments(text []byte) (assignments []Assignment, err error) {
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, err
	}
	file := struct {
		Version    int         `json:"version"`
		Partitions []fileEntry `json:"partitions"`
	}{Version: 1}
	switch err := json.Unmarshal(text, &file); {
	case err != nil:
		return nil, err
	case file.Version != 1:
		return nil, fmt.Errorf("version %d is not supported, only 1", file.Version)
	case len(file.Partitions) == 0:
		return nil, errors.New(`"partitions" is missing or empty`)
	}
	seen := map[PartitionID]bool{}
	for i, entry := range file.Partitions {
		if err := entry.check(); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		id := PartitionID{entry.Topic, *entry.Partition}
		if seen[id] {
			return nil, fmt.Errorf("%s is listed twice", id)
		}
		seen[id], assignments = true, append(assignments, Assignment{id, entry.Replicas})
	}
	return assignments, nil
}

func (e fileEntry) check() error {
	switch {
	case e.Topic == "" || e.Partition == nil || *e.Partition < 0:
		return errors.New(`it needs a "topic", and a "partition" of 0 or more`)
	case slices.ContainsFunc(e.LogDirs, func(dir string) bool { return dir != "any" }):
		return errors.New(`"log_dirs" can only be "any": a replica cannot be given a directory`)
	}
	return kafkacli.CheckReplicas(e.Replicas)
}

// Move puts partitions where the user says, or cancels their moves.
func (a *Admin) Move(ctx context.Context, r Request) error {
	s, err := a.look(ctx)
	if err != nil {
		return err
	}
	steps, err := s.planAssignments(r.Assignments)
	if err != nil {
		return err
	}
	if r.Cancel {
		return a.cancel(ctx, s, steps, r)
	}
	for _, st := range steps {
		for _, id := range st.target {
			if err := s.requireMember(id); err != nil {
				return fmt.Errorf("move %s: %w", st.PartitionID, err)
			}
		}
	}
	if r.Typed && !r.DryRun && steps[0].ranksOfflineCopies() {
		return a.rank(ctx, steps[0])
	}
	return a.carryOut(ctx, steps, r)
}

func (st step) ranksOfflineCopies() bool {
	return st.offline() && !st.moving && len(st.target) == len(st.Replicas) && len(without(st.target, st.Replicas)) == 0
}

// rank sends the order even if it is the present one, since that tells the controller that the first copy is not empty.
func (a *Admin) rank(ctx context.Context, st step) error {
	if err := a.reassign(ctx, []step{st}, nil); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.out, "%s is offline; broker %d now comes first in an unclean election.\n", st.PartitionID, st.target[0])
	return err
}

func (s *state) planAssignments(assignments []Assignment) (steps plan, err error) {
	for _, assignment := range assignments {
		p, exists := s.partition(assignment.PartitionID)
		if !exists {
			return nil, fmt.Errorf("there is no partition %d of topic %q", assignment.Partition, assignment.Topic)
		}
		steps = append(steps, step{p, assignment.Replicas})
	}
	slices.SortFunc(steps, func(a, b step) int { return a.compare(b.PartitionID) })
	return steps, nil
}

// cancel ends the moves of the named partitions, or else of the request's selection.
func (a *Admin) cancel(ctx context.Context, s *state, named plan, r Request) error {
	if err := r.Topics.check(s); err != nil {
		return err
	}
	if len(named) == 0 {
		named = s.plan(make([][]int32, len(s.partitions)), r.Topics.has)
	}
	moving := filter(named, func(st step) bool { return st.moving })
	var rows [][]any
	for i, st := range moving {
		moving[i].target = nil
		rows = append(rows, []any{st.PartitionID, st.goal(), without(st.Replicas, st.Adding)})
	}
	if len(moving) == 0 {
		_, err := fmt.Fprintln(a.out, "Nothing to cancel.")
		return err
	}
	if err := printTable(a.out, "PARTITION\tMOVING TO\tBACK TO", rows); err != nil || r.DryRun {
		return err
	}
	if err := a.reassign(ctx, moving, kerr.NoReassignmentInProgress); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.out, "Cancelled %s.\n", count(len(moving), "move"))
	return err
}
