package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/agent/internal/topics"
)

// topicsAction is one thing that `agent topics` can do, chosen by the flag of its name.
type topicsAction struct {
	name, help string
	needs      []string // flags that must come with it
	takes      []string // flags that may
	run        func(*topics.Admin, io.Writer, topics.Request) error
}

var topicsActions = []topicsAction{
	{"create", "create a topic", []string{"topic"}, []string{"partitions", "replication-factor", "replica-assignment", "config", "if-not-exists"}, (*topics.Admin).Create},
	{"list", "list topics", nil, []string{"topic", "exclude-internal", "json"}, (*topics.Admin).List},
	{"describe", "show topics' partitions and configs", nil, append(topics.FilterFlags(), "topic", "topics-with-overrides", "exclude-internal", "if-exists", "json"), (*topics.Admin).Describe},
	{"alter", "change topics' configs, or add partitions", []string{"topic"}, []string{"partitions", "replica-assignment", "config", "delete-config", "if-exists"}, (*topics.Admin).Alter},
	{"delete", "delete topics", []string{"topic"}, []string{"if-exists"}, (*topics.Admin).Delete},
}

type topicsFlags struct {
	client     clientFlags
	configs    []string
	assignment string
	request    topics.Request
}

func newTopicsCommand() *cobra.Command {
	var f topicsFlags
	cmd := &cobra.Command{
		Use:     "topics (--create | --list | --describe | --alter | --delete)",
		Short:   "Manage topics, in place of kafka-topics.sh",
		Example: "  agent topics --create --topic logs --partitions 3 --config retention.ms=86400000",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	for _, action := range topicsActions {
		flags.Bool(action.name, false, action.help)
	}
	flags.StringVar(&f.request.Topic, "topic", "", "the topic's `name`; except with --create, a regular expression")
	flags.Int32Var(&f.request.Partitions, "partitions", 0, "`number` of partitions; unset: the broker's default")
	flags.Int16Var(&f.request.Replicas, "replication-factor", 0, "`number` of copies; unset: the broker's default")
	flags.StringVar(&f.assignment, "replica-assignment", "", "each partition's brokers, as `1:2,2:3,...`")
	for _, filter := range topics.Filters {
		flags.Bool(filter.Flag, false, "describe only partitions "+filter.Help)
	}
	flags.StringArrayVar(&f.configs, "config", nil, "a topic config, as `name=value`; repeats")
	flags.StringSliceVar(&f.request.DeleteConfigs, "delete-config", nil, "a topic config to return to its default, by `name`; repeats")
	flags.BoolVar(&f.request.WithOverrides, "topics-with-overrides", false, "describe only the configs of topics that differ from the defaults")
	flags.BoolVar(&f.request.ExcludeInternal, "exclude-internal", false, "leave out the broker's own topics")
	flags.BoolVar(&f.request.IfNotExists, "if-not-exists", false, "succeed if the topic to create is there already")
	flags.BoolVar(&f.request.IfExists, "if-exists", false, "succeed if no topic matches")
	flags.BoolVar(&f.request.JSON, "json", false, "print JSON")
	f.client.register(cmd, nil)
	return cmd
}

func (f *topicsFlags) run(cmd *cobra.Command) error {
	action, err := chooseTopicsAction(cmd)
	if err != nil {
		return err
	}
	if err := f.completeRequest(cmd, action); err != nil {
		return err
	}
	if err := f.readConfigs(cmd, action); err != nil {
		return err
	}
	if err := f.readAssignment(cmd, action); err != nil {
		return err
	}
	target, err := f.client.target(cmd)
	if err != nil {
		return err
	}
	admin, err := topics.Connect(cmd.Context(), target)
	if err != nil {
		return err
	}
	defer admin.Close()
	return action.run(admin, cmd.OutOrStdout(), f.request)
}

func chooseTopicsAction(cmd *cobra.Command) (topicsAction, error) {
	var chosen []topicsAction
	var names []string
	for _, action := range topicsActions {
		names = append(names, "--"+action.name)
		if isSet(cmd, action.name) {
			chosen = append(chosen, action)
		}
	}
	if len(chosen) != 1 {
		return topicsAction{}, usageErrorf("give exactly one of %s", strings.Join(names, ", "))
	}
	return chosen[0], chosen[0].checkFlags(cmd)
}

func isSet(cmd *cobra.Command, flag string) bool {
	return cmd.Flags().Lookup(flag).Value.String() == "true"
}

func (a topicsAction) checkFlags(cmd *cobra.Command) error {
	for _, other := range topicsActions {
		for _, name := range slices.Concat(other.needs, other.takes) {
			if cmd.Flags().Changed(name) && !slices.Contains(a.needs, name) && !slices.Contains(a.takes, name) {
				return usageErrorf("--%s does not go with --%s", name, a.name)
			}
		}
	}
	for _, name := range a.needs {
		if !cmd.Flags().Changed(name) {
			return usageErrorf("--%s needs --%s", a.name, name)
		}
	}
	return nil
}

func (f *topicsFlags) completeRequest(cmd *cobra.Command, action topicsAction) (err error) {
	given, request := cmd.Flags().Changed, &f.request
	request.Filters = slices.DeleteFunc(slices.Clone(topics.Filters), func(filter topics.Filter) bool { return !isSet(cmd, filter.Flag) })
	switch {
	case given("topic") && request.Topic == "":
		return usageErrorf("--topic is empty")
	case given("partitions") && request.Partitions < 1:
		return usageErrorf("--partitions must be at least 1")
	case given("replication-factor") && request.Replicas < 1:
		return usageErrorf("--replication-factor must be at least 1")
	case request.WithOverrides && len(request.Filters) > 0:
		return usageErrorf("--topics-with-overrides does not go with --%s", request.Filters[0].Flag)
	case given("topic") && action.name != "create":
		request.Pattern, err = kafkacli.ParsePattern(request.Topic)
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func (f *topicsFlags) readConfigs(cmd *cobra.Command, action topicsAction) (err error) {
	request := &f.request
	request.Warn = func(text string) { printWarning(cmd, text) }
	if request.Configs, err = kafkacli.ParsePairs("--config", f.configs); err != nil {
		return usageError{err}
	}
	for i, name := range request.DeleteConfigs {
		name = strings.TrimSpace(name)
		if request.DeleteConfigs[i] = name; name == "" || strings.Contains(name, "=") {
			return usageErrorf("--delete-config takes a name, not %q", name)
		}
		if _, set := request.Configs[name]; set {
			return usageErrorf("%s is given to both --config and --delete-config", name)
		}
	}
	if action.name == "alter" && request.Partitions == 0 && len(request.Configs)+len(request.DeleteConfigs) == 0 {
		return usageErrorf("--alter needs --partitions, --config or --delete-config")
	}
	return nil
}

func (f *topicsFlags) readAssignment(cmd *cobra.Command, action topicsAction) error {
	given, request := cmd.Flags().Changed, &f.request
	if !given("replica-assignment") {
		return nil
	}
	if action.name == "create" && (given("partitions") || given("replication-factor")) {
		return usageErrorf("--replica-assignment takes the place of --partitions and --replication-factor")
	}
	if action.name == "alter" && !given("partitions") {
		return usageErrorf("with --alter, --replica-assignment needs --partitions")
	}
	for text := range strings.SplitSeq(f.assignment, ",") {
		replicas, err := kafkacli.ParseReplicas(text, ":")
		if err != nil {
			return usageErrorf("--replica-assignment: %w", err)
		}
		if request.Assignment = append(request.Assignment, replicas); len(replicas) != len(request.Assignment[0]) {
			return usageErrorf("--replica-assignment must give every partition the same number of replicas")
		}
	}
	if given("partitions") && len(request.Assignment) != int(request.Partitions) {
		return usageErrorf("--replica-assignment must list all %d partitions, the present ones too", request.Partitions)
	}
	return nil
}
