package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const minISRProperty = "min.insync.replicas"

type description struct {
	ClusterID       string       `json:"cluster_id"`
	Controller      int32        `json:"controller"`
	Members         []memberLoad `json:"members"`
	Partitions      int          `json:"partitions"`
	UnderReplicated []partition  `json:"under_replicated"`
	BelowMinimum    []partition  `json:"below_minimum"`
	Offline         []partition  `json:"offline"`
	Moving          []partition  `json:"moving"`
}

type memberLoad struct {
	member
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`
}

// Describe prints the members, and the partitions that need attention.
func (a *Admin) Describe(ctx context.Context, r Request) error {
	var d description
	err := a.persist(ctx, func() (err error) {
		d, err = a.describe(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if d.Controller == none {
		fmt.Fprintln(a.log, "Warning: this broker knows of no controller, so this may be out of date. Members that do not answer count as down.")
	}
	if r.JSON {
		return json.NewEncoder(a.out).Encode(d)
	}
	return d.print(a.out)
}

// describe does without a controller, since that is when it is needed most.
func (a *Admin) describe(ctx context.Context) (description, error) {
	s, err := a.survey(ctx)
	if err == nil && s.controller != none {
		s, err = a.observe(ctx)
	} else if err == nil {
		a.discountUnreachable(ctx, s)
	}
	if err != nil {
		return description{}, err
	}
	minimum, err := s.minimumISR(ctx, a, a.log)
	if err != nil {
		return description{}, err
	}
	return description{
		ClusterID: s.id, Controller: s.controller, Members: s.loads(), Partitions: len(s.partitions),
		UnderReplicated: filter(s.partitions, partition.underReplicated),
		BelowMinimum:    filter(s.partitions, func(p partition) bool { return p.belowMinimum(minimum) }),
		Offline:         filter(s.partitions, partition.offline),
		Moving:          filter(s.partitions, func(p partition) bool { return p.moving }),
	}, nil
}

// discountUnreachable does what a controller would: a member that does not answer is down, leads nothing and is in
// sync for nothing.
func (a *Admin) discountUnreachable(ctx context.Context, s *state) {
	var probes sync.WaitGroup
	for i, m := range s.members {
		if m.Up {
			probes.Go(func() { s.members[i].Up = a.answers(ctx, m) })
		}
	}
	probes.Wait()
	for i := range s.partitions {
		p := &s.partitions[i]
		if p.ISR = filter(p.ISR, s.isUp); !s.isUp(p.Leader) {
			p.Leader = none
		}
	}
}

func (a *Admin) answers(ctx context.Context, m member) bool {
	conn, err := a.target.Dial(ctx, m.Address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// minimumISR returns min.insync.replicas for the topics that could be below it.
func (s *state) minimumISR(ctx context.Context, broker kmsg.Requestor, log io.Writer) (map[string]int, error) {
	minimum, request := map[string]int{}, kmsg.NewPtrDescribeConfigsRequest()
	for _, p := range filter(s.partitions, partition.underReplicated) {
		if minimum[p.Topic] == 0 {
			minimum[p.Topic] = 1
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.Topic, ConfigNames: []string{minISRProperty},
			})
		}
	}
	if len(minimum) == 0 {
		return minimum, nil
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Resources {
		if err := refusal(topic.ErrorCode, topic.ErrorMessage); err != nil {
			fmt.Fprintf(log, "Warning: cannot read %s of topic %q: %v\n", minISRProperty, topic.ResourceName, err)
		}
		for _, config := range topic.Configs {
			if n, err := strconv.Atoi(orEmpty(config.Value)); err == nil && config.Name == minISRProperty {
				minimum[topic.ResourceName] = n
			}
		}
	}
	return minimum, nil
}

func (s *state) loads() []memberLoad {
	loads := make([]memberLoad, len(s.members))
	for i, m := range s.members {
		loads[i].member = m
		for _, p := range s.partitions {
			if p.isOn(m.ID) {
				loads[i].Replicas++
			}
			if p.Leader == m.ID {
				loads[i].Leaders++
			}
		}
	}
	return loads
}

func (d description) print(out io.Writer) error {
	fmt.Fprintf(out, "Cluster: %s\nController: %s\n\n", d.ClusterID, idOrNone(d.Controller))
	var rows [][]any
	for _, m := range d.Members {
		status := "down"
		if m.Up {
			status = "up"
		}
		rows = append(rows, []any{m.ID, m.Address, m.Rack, status, m.Replicas, m.Leaders})
	}
	if err := printTable(out, "ID\tADDRESS\tRACK\tSTATE\tREPLICAS\tLEADERS", rows); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nPartitions: %d; under-replicated: %d; below minimum: %d; offline: %d; moving: %d\n",
		d.Partitions, len(d.UnderReplicated), len(d.BelowMinimum), len(d.Offline), len(d.Moving))
	if rows = d.troubleRows(); len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(out)
	return printTable(out, "PARTITION\tLEADER\tREPLICAS\tISR\tADDING\tREMOVING\tSTATE", rows)
}

// troubleRows lists each partition once, the worst off first.
func (d description) troubleRows() (rows [][]any) {
	var listed []partition
	states := map[PartitionID][]string{}
	names := []string{"offline", "below minimum", "under-replicated", "moving"}
	for i, partitions := range [][]partition{d.Offline, d.BelowMinimum, d.UnderReplicated, d.Moving} {
		listed = slices.Concat(listed, filter(partitions, func(p partition) bool { return states[p.PartitionID] == nil }))
		for _, p := range partitions {
			states[p.PartitionID] = append(states[p.PartitionID], names[i])
		}
	}
	for _, p := range listed {
		rows = append(rows, []any{
			p.PartitionID, idOrNone(p.Leader), p.Replicas, p.ISR, p.Adding, p.Removing, strings.Join(states[p.PartitionID], ", "),
		})
	}
	return rows
}
