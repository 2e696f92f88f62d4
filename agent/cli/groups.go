package cli

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/groups"
)

// everyState is the value of a --state that stands alone.
const everyState = "all"

// groupsAction is one thing that `agent groups` can do, chosen by the flag of its name.
type groupsAction struct {
	name, help string
	needs      [][]string // exactly one flag of each must come with it
	takes      []string   // flags that may
	run        func(*groups.Admin, context.Context, groups.Request) error
}

var (
	whichGroups = []string{"group", "all-groups"}
	// goalFlags are in the order of groups.GoalKind.
	goalFlags = []string{"to-earliest", "to-latest", "to-current", "to-offset", "to-datetime", "shift-by"}

	groupsActions = []groupsAction{
		{"list", "list groups", nil, []string{"state", "json"}, (*groups.Admin).List},
		{"describe", "show groups' offsets and lag, members or state", [][]string{whichGroups}, []string{"offsets", "members", "state", "verbose", "json"}, (*groups.Admin).Describe},
		{"delete", "delete groups that have no members", [][]string{whichGroups}, nil, (*groups.Admin).Delete},
		{"reset-offsets", "move the offsets of groups that have no members", [][]string{whichGroups, {"topic", "all-topics"}, goalFlags}, []string{"dry-run", "execute", "json"}, (*groups.Admin).Reset},
		{"delete-offsets", "delete a group's offsets in topics that it does not read", [][]string{{"group"}, {"topic"}}, nil, (*groups.Admin).DeleteOffsets},
	}
)

type groupsFlags struct {
	client          clientFlags
	topics          []string
	state, datetime string
	timeoutMillis   int64
	request         groups.Request
}

func newGroupsCommand() *cobra.Command {
	var f groupsFlags
	cmd := &cobra.Command{
		Use:     "groups (--list | --describe | --delete | --reset-offsets | --delete-offsets)",
		Short:   "Manage consumer groups, in place of kafka-consumer-groups.sh",
		Example: "  agent groups --describe --group relay\n  agent groups --reset-offsets --group relay --topic logs:0,1 --to-earliest --execute",
		Args:    f.takeStates,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	for _, action := range groupsActions {
		flags.Bool(action.name, false, action.help)
	}
	flags.StringArrayVar(&f.request.Groups, "group", nil, "a group's `name`; repeats")
	flags.Bool("all-groups", false, "every group")
	flags.StringArrayVar(&f.topics, "topic", nil, "a topic, or some of its partitions, as `name[:0,1]`; repeats")
	flags.Bool("all-topics", false, "every partition in which the group has an offset")
	flags.Bool("offsets", false, "describe offsets and lag (the default)")
	flags.Bool("members", false, "describe the members")
	flags.BoolVar(&f.request.Verbose, "verbose", false, "with --members, show each one's partitions")
	flags.StringVar(&f.state, "state", "", "show the state; with --list, it may name the `states` to list")
	flags.Lookup("state").NoOptDefVal = everyState
	flags.Bool("to-earliest", false, "reset to the oldest record")
	flags.Bool("to-latest", false, "reset to after the newest record")
	flags.Bool("to-current", false, "reset to the group's offset, or without one to the latest")
	flags.Int64Var(&f.request.Goal.Value, "to-offset", 0, "reset to this `offset`")
	flags.StringVar(&f.datetime, "to-datetime", "", "reset to the first record since this `time`: 2026-03-02T08:00:00.000, in UTC unless a zone follows")
	flags.Int64Var(&f.request.Goal.Value, "shift-by", 0, "move by this `number` of offsets; back, if it is negative")
	flags.Bool("dry-run", false, "only show the new offsets (the default)")
	flags.BoolVar(&f.request.Execute, "execute", false, "store the new offsets")
	flags.Int64Var(&f.timeoutMillis, "timeout", 30_000, "how many `milliseconds` each step waits for a coordinator or a leader")
	flags.BoolVar(&f.request.JSON, "json", false, "print JSON")
	f.client.register(cmd, nil)
	return cmd
}

// takeStates allows Kafka's "--list --state Stable", in which pflag sees an argument.
func (f *groupsFlags) takeStates(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && f.state == everyState && isSet(cmd, "list") {
		f.state, args = args[0], nil
	}
	return cobra.NoArgs(cmd, args)
}

func (f *groupsFlags) run(cmd *cobra.Command) error {
	action, err := chooseGroupsAction(cmd)
	if err != nil {
		return err
	}
	if err := f.completeRequest(cmd, action); err != nil {
		return usageError{err}
	}
	target, err := f.client.target(cmd)
	if err != nil {
		return err
	}
	if action.name == "reset-offsets" && givenAmong(cmd, "execute", "dry-run") == nil {
		printWarning(cmd, "nothing is changed without --execute")
	}
	patience := time.Duration(f.timeoutMillis) * time.Millisecond
	admin, err := groups.Connect(cmd.Context(), target, patience, cmd.OutOrStdout(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer admin.Close()
	return action.run(admin, cmd.Context(), f.request)
}

// givenAmong leaves out a switch that is set to false, so that --all-groups=false means no group.
func givenAmong(cmd *cobra.Command, names ...string) (given []string) {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && (flag.Value.Type() != "bool" || isSet(cmd, name)) {
			given = append(given, name)
		}
	}
	return given
}

func flagList(names []string) string { return "--" + strings.Join(names, ", --") }

func chooseGroupsAction(cmd *cobra.Command) (groupsAction, error) {
	var names []string
	for _, action := range groupsActions {
		names = append(names, action.name)
	}
	chosen := givenAmong(cmd, names...)
	if len(chosen) != 1 {
		return groupsAction{}, usageErrorf("give exactly one of %s", flagList(names))
	}
	action := groupsActions[slices.Index(names, chosen[0])]
	return action, action.checkFlags(cmd)
}

func (a groupsAction) flags() []string { return append(slices.Concat(a.needs...), a.takes...) }

func (a groupsAction) checkFlags(cmd *cobra.Command) error {
	for _, other := range groupsActions {
		for _, name := range givenAmong(cmd, other.flags()...) {
			if !slices.Contains(a.flags(), name) {
				return usageErrorf("--%s does not go with --%s", name, a.name)
			}
		}
	}
	for _, choice := range a.needs {
		if given := givenAmong(cmd, choice...); len(given) == 0 && len(choice) == 1 {
			return usageErrorf("--%s needs --%s", a.name, choice[0])
		} else if len(given) != 1 {
			return usageErrorf("--%s needs exactly one of %s", a.name, flagList(choice))
		}
	}
	for _, rivals := range [][]string{{"offsets", "members", "state"}, {"dry-run", "execute"}} {
		if given := givenAmong(cmd, rivals...); len(given) > 1 {
			return usageErrorf("give at most one of %s", flagList(given))
		}
	}
	return nil
}

func (f *groupsFlags) completeRequest(cmd *cobra.Command, action groupsAction) (err error) {
	given, request := cmd.Flags().Changed, &f.request
	if isSet(cmd, "members") {
		request.View = groups.Members
	} else if given("state") {
		request.View = groups.State
	}
	for _, goal := range givenAmong(cmd, goalFlags...) {
		request.Goal.Kind = groups.GoalKind(slices.Index(goalFlags, goal))
	}
	for _, text := range f.topics {
		scope, err := groups.ParseScope(text)
		if err != nil {
			return usageErrorf("--topic: %w", err)
		}
		request.Topics = append(request.Topics, scope)
	}
	switch namesStates := f.state != "" && f.state != everyState; {
	case slices.Contains(request.Groups, ""):
		return usageErrorf("--group is empty")
	case f.timeoutMillis < 1 || f.timeoutMillis > math.MaxInt32:
		return usageErrorf("--timeout must be from 1 to %d", math.MaxInt32)
	case namesStates && action.name != "list":
		return usageErrorf("--state names states only with --list")
	case namesStates:
		request.States, err = groups.ParseStates(f.state)
	case given("to-datetime"):
		request.Goal.Value, err = groups.ParseTime(f.datetime)
	}
	return err
}
