package groups

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// The states that decide what can be done with a group.
const (
	stable = "Stable"
	empty  = "Empty"
	dead   = "Dead"
)

var states = []string{"PreparingRebalance", "CompletingRebalance", stable, dead, empty, "Assigning", "Reconciling"}

// ParseStates reads a list of states, in any letter case.
func ParseStates(text string) (parsed []string, err error) {
	for word := range strings.SplitSeq(text, ",") {
		i := slices.IndexFunc(states, func(state string) bool { return strings.EqualFold(state, strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("%q is not a group's state; those are %s", word, strings.Join(states, ", "))
		}
		parsed = append(parsed, states[i])
	}
	return parsed, nil
}

type listing struct {
	Group string `json:"group"`
	State string `json:"state"`
}

// List prints the groups' names, and in the view State their states.
func (a *Admin) List(ctx context.Context, r Request) error {
	all, err := a.list(ctx)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(l listing) bool { return len(r.States) > 0 && !slices.Contains(r.States, l.State) })
	if r.JSON {
		return printJSON(a.out, all)
	}
	var text string
	var rows [][]any
	width := groupColumn.width
	for _, l := range all {
		text, rows, width = text+l.Group+"\n", append(rows, []any{l.Group, l.State}), max(width, len([]rune(l.Group)))
	}
	if r.View == State {
		text = table([]column{fixed("GROUP", width+10), fixed("STATE", 20)}, rows)
	}
	_, err = io.WriteString(a.out, text)
	return err
}

// list asks every broker, since each knows only the groups that it coordinates.
func (a *Admin) list(ctx context.Context) ([]listing, error) {
	found := map[string]listing{}
	err := a.persist(ctx, func() error {
		layout, err := a.cluster.Layout(ctx)
		for i := 0; i < len(layout.Brokers) && err == nil; i++ {
			err = a.cluster.Ask(ctx, layout.Brokers[i].Addr, a.patience, func(broker *sarama.Broker) error { return listOn(broker, found) })
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list groups: %w", err)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b listing) int { return strings.Compare(a.Group, b.Group) }), nil
}

func listOn(broker *sarama.Broker, found map[string]listing) error {
	response, err := broker.ListGroups(&sarama.ListGroupsRequest{Version: 4})
	if err != nil {
		return err
	}
	for group, protocolType := range response.Groups {
		if ofConsumers(protocolType) {
			found[group] = listing{group, response.GroupsData[group].GroupState}
		}
	}
	return kafkaclient.Refusal(response.Err)
}

// ofConsumers tells consumer groups from those of Kafka Connect and others. One that only stores offsets has no type.
func ofConsumers(protocolType string) bool { return protocolType == "consumer" || protocolType == "" }
