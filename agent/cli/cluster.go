package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/cluster"
	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// clusterAction is one command under `agent cluster`.
type clusterAction struct {
	name, help string
	timeout    time.Duration // the default; 0: none
	flags      func(*clusterFlags, *cobra.Command)
	run        func(*cluster.Admin, context.Context, cluster.Request) error
}

var clusterActions = []clusterAction{
	{"describe", "Show the members, and partitions that need attention", time.Minute, (*clusterFlags).forJSON, (*cluster.Admin).Describe},
	{"wait", "Wait until the members are up and every partition is in sync", 5 * time.Minute, (*clusterFlags).forWait, (*cluster.Admin).Wait},
	{"add", "Wait for a new member, and move its share of replicas onto it", 0, (*clusterFlags).forMember, (*cluster.Admin).Add},
	{"drain", "Move every replica off a member", 0, (*clusterFlags).forMember, (*cluster.Admin).Drain},
	{"remove", "Drain a member, up or down, and remove it for good", 0, (*clusterFlags).forMember, (*cluster.Admin).Remove},
	{"rebalance", "Even out replicas and leaders", 0, (*clusterFlags).forPlan, (*cluster.Admin).Rebalance},
	{"move", "Put partitions on the brokers that you name, or cancel moves", 0, (*clusterFlags).forMove, (*cluster.Admin).Move},
	{"replicate", "Change topics' replication factor", 0, (*clusterFlags).forReplicate, (*cluster.Admin).Replicate},
	{"elect", "Give partitions their preferred leaders, or offline ones any leader", time.Minute, (*clusterFlags).forElect, (*cluster.Admin).Elect},
	{"log-dirs", "Show what each member's disks hold", time.Minute, (*clusterFlags).forLogDirs, (*cluster.Admin).LogDirs},
}

type clusterFlags struct {
	client                clientFlags
	timeout               time.Duration
	topic, replicas, file string
	partition             int32
	allTopics             bool
	request               cluster.Request
}

func newClusterCommand() *cobra.Command {
	cmd := clusterActions[0].command()
	cmd.Use, cmd.Short = "cluster", "Describe a cluster, add and remove members, and move replicas"
	for _, action := range clusterActions {
		cmd.AddCommand(action.command())
	}
	return cmd
}

func (a clusterAction) command() *cobra.Command {
	f := &clusterFlags{request: cluster.Request{ID: -1}}
	cmd := &cobra.Command{
		Use:   a.name,
		Short: a.help,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd, a) },
	}
	cmd.Flags().DurationVar(&f.timeout, "timeout", a.timeout, "fail after this long; 0: never")
	a.flags(f, cmd)
	f.client.register(cmd, nil)
	return cmd
}

func (f *clusterFlags) forJSON(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.request.JSON, "json", false, "print JSON")
}

func (f *clusterFlags) forWait(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.request.Members, "members", 0, "wait for this `number` of members; unset: all that have ever joined")
}

func (f *clusterFlags) forPlan(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.request.DryRun, "dry-run", false, "print the plan, and change nothing")
	cmd.Flags().BoolVar(&f.request.NoWait, "no-wait", false, "start the moves, and exit")
}

func (f *clusterFlags) forID(cmd *cobra.Command) {
	cmd.Flags().Func("id", "the `broker`'s id", func(text string) error {
		ids, err := kafkacli.ParseReplicas(text, ",")
		if err != nil || len(ids) != 1 {
			return errors.New("give one broker's id, 0 or more")
		}
		f.request.ID = ids[0]
		return nil
	})
}

func (f *clusterFlags) forMember(cmd *cobra.Command) {
	f.forPlan(cmd)
	f.forID(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("id"))
}

func (f *clusterFlags) forTopics(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.topic, "topic", "", "a topic's `name`, or a regular expression")
	cmd.Flags().BoolVar(&f.allTopics, "all-topics", false, "every topic")
	cmd.MarkFlagsMutuallyExclusive("topic", "all-topics")
}

func (f *clusterFlags) forMove(cmd *cobra.Command) {
	f.forPlan(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.topic, "topic", "", "the topic's `name`; with --cancel, also a regular expression")
	flags.Int32Var(&f.partition, "partition", 0, "the partition's `number`")
	flags.StringVar(&f.replicas, "replicas", "", "brokers, as `id,id,...`; the first is the preferred leader")
	flags.StringVar(&f.file, "reassignment-json-file", "", "a `file` of moves, as for kafka-reassign-partitions.sh")
	flags.BoolVar(&f.request.Cancel, "cancel", false, "cancel the moves of the partitions named, or all")
	cmd.MarkFlagsOneRequired("replicas", "reassignment-json-file", "cancel")
	cmd.MarkFlagsMutuallyExclusive("replicas", "cancel")
	cmd.MarkFlagsMutuallyExclusive("topic", "reassignment-json-file")
}

func (f *clusterFlags) forReplicate(cmd *cobra.Command) {
	f.forPlan(cmd)
	f.forTopics(cmd)
	cmd.Flags().IntVar(&f.request.Copies, "replication-factor", 0, "`number` of copies")
	cobra.CheckErr(cmd.MarkFlagRequired("replication-factor"))
}

func (f *clusterFlags) forElect(cmd *cobra.Command) {
	f.forTopics(cmd)
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "the partition's `number`")
	cmd.Flags().BoolVar(&f.request.Unclean, "unclean", false, "let any replica lead an offline partition; records may be lost")
	cmd.Flags().BoolVar(&f.request.DryRun, "dry-run", false, "name the partitions, and change nothing")
}

func (f *clusterFlags) forLogDirs(cmd *cobra.Command) {
	f.forJSON(cmd)
	f.forID(cmd)
	cmd.Flags().StringVar(&f.topic, "topic", "", "list the replicas of this topic: a `name`, or a regular expression")
}

func (f *clusterFlags) run(cmd *cobra.Command, action clusterAction) error {
	if err := f.check(cmd.Flags().Changed); err != nil {
		return usageError{err}
	}
	if err := f.completeRequest(cmd.Flags().Changed); err != nil {
		return usageError{err}
	}
	target, err := f.client.target(cmd)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("gave up after %s", f.timeout))
		defer cancel()
	}
	admin := cluster.NewAdmin(target, cmd.OutOrStdout(), cmd.ErrOrStderr())
	defer admin.Close()
	return action.run(admin, ctx, f.request)
}

func (f *clusterFlags) check(given func(flag string) bool) error {
	topicsNamed := given("topic") || f.allTopics
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.timeout < 0, "--timeout must not be negative"},
		{given("members") && f.request.Members < 1, "--members must be at least 1"},
		{given("topic") && f.topic == "", "--topic is empty"},
		{f.partition < 0, "--partition must be 0 or more"},
		{given("partition") && !given("topic"), "--partition needs --topic"},
		{given("replicas") && !given("partition"), "--replicas needs --topic and --partition"},
		{given("replication-factor") && f.request.Copies < 1, "--replication-factor must be at least 1"},
		{given("replication-factor") && !topicsNamed, "give --topic or --all-topics"},
		{f.request.Unclean && !topicsNamed, "--unclean may lose records, so it needs --topic or --all-topics"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	return nil
}

func (f *clusterFlags) completeRequest(given func(flag string) bool) (err error) {
	request := &f.request
	switch {
	case given("reassignment-json-file"):
		request.Assignments, err = cluster.ReadAssignments(f.file)
	case given("replicas"):
		assignment := cluster.Assignment{PartitionID: cluster.PartitionID{Topic: f.topic, Partition: f.partition}}
		if assignment.Replicas, err = kafkacli.ParseReplicas(f.replicas, ","); err != nil {
			return fmt.Errorf("--replicas: %w", err)
		}
		request.Assignments, request.Typed = []cluster.Assignment{assignment}, true
	case given("topic"):
		request.Topics.Pattern, err = kafkacli.ParsePattern(f.topic)
		if given("partition") {
			request.Topics.Partition = &f.partition
		}
	}
	return err
}
