package cli

import (
	"fmt"
	"math"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/consume"
	"github.com/millrace/millrace/agent/internal/kafkacli"
)

type consumeFlags struct {
	client        clientFlags
	format        []string
	include       string
	offset        string
	isolation     string
	fromBeginning bool
	timeoutMillis int64
	job           consume.Job
}

func newConsumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:     "consume (--topic NAME | --include REGEX)",
		Short:   "Print a topic's records, in place of kafka-console-consumer.sh",
		Example: "  agent consume --topic logs --from-beginning --max-messages 10 --property print.key=true",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.job.Topic, "topic", "", "the topic's `name`")
	flags.StringVar(&f.include, "include", "", "read every topic that this `regex` matches")
	flags.StringVar(&f.job.Group, "group", "", "share the partitions with the consumer group of this `name`, and resume at its offsets")
	flags.BoolVar(&f.fromBeginning, "from-beginning", false, "start at the oldest record, not after the newest, unless the group has an offset")
	flags.Int32Var(&f.job.Partition, "partition", consume.AllPartitions, "read only the partition of this `number`")
	flags.StringVar(&f.offset, "offset", "latest", "with --partition, start at this `offset`: a number, earliest or latest")
	flags.Int64Var(&f.job.MaxRecords, "max-messages", consume.Unlimited, "exit after this `number` of records")
	flags.Int64Var(&f.timeoutMillis, "timeout-ms", consume.Unlimited, "exit when no record has come for so many `milliseconds`")
	flags.StringVar(&f.isolation, "isolation-level", "", "`level` read_committed hides open and aborted transactions (default read_uncommitted)")
	flags.StringArrayVar(&f.format, "property", nil,
		"what to print, as `name=value`: print.key, print.offset, key.separator, ...; repeats")
	flags.StringArrayVar(&f.client.properties, "consumer-property", nil, "a client setting, as `name=value`; repeats")
	f.client.register(cmd, map[string]string{
		"whitelist":          "include",
		"formatter-property": "property",
		"command-property":   "consumer-property",
		"consumer.config":    "command-config",
	})
	return cmd
}

func (f *consumeFlags) run(cmd *cobra.Command) error {
	if err := f.check(cmd.Flags().Changed); err != nil {
		return err
	}
	if err := f.completeJob(cmd); err != nil {
		return err
	}
	target, err := f.client.target(cmd, func(p *kafkacli.Properties) {
		if cmd.Flags().Changed("isolation-level") {
			p.Set("isolation.level", f.isolation)
		}
		f.job.Fetching = consume.ParseFetching(p)
		f.readGroupProperties(cmd.Flags().Changed, p)
	})
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // a reader that has had enough is no failure
	printed, err := f.job.Run(cmd.Context(), target, os.Stdout)
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Processed a total of %d messages\n", printed)
	}
	return err
}

// readGroupProperties takes the client properties that say the same as a flag.
func (f *consumeFlags) readGroupProperties(given func(flag string) bool, p *kafkacli.Properties) {
	group := strings.TrimSpace(p.Text("group.id", f.job.Group))
	switch {
	case given("group") && group != strings.TrimSpace(f.job.Group):
		p.Rejectf("--group is %q, but group.id is %q", f.job.Group, group)
	case group != "" && given("partition"):
		p.Rejectf("give either a group or --partition: a group chooses the partitions")
	case !given("group"):
		f.job.Group = group
	}
	f.job.Peek = !p.Bool("enable.auto.commit", true)
	if p.Choice("auto.offset.reset", "latest", "earliest") == "earliest" && !given("offset") {
		f.job.Offset = consume.Earliest
	}
}

func (f *consumeFlags) check(given func(flag string) bool) error {
	switch {
	case (f.job.Topic == "") == (f.include == ""):
		return usageErrorf("give either --topic or --include")
	case given("group") && f.job.Group == "":
		return usageErrorf("--group is empty")
	case given("partition") && f.include != "":
		return usageErrorf("--partition needs --topic, not --include")
	case given("partition") && f.job.Partition < 0:
		return usageErrorf("--partition must be 0 or more")
	case given("offset") && !given("partition"):
		return usageErrorf("--offset needs --partition")
	case given("offset") && f.fromBeginning:
		return usageErrorf("give either --offset or --from-beginning")
	case f.job.MaxRecords < consume.Unlimited:
		return usageErrorf("--max-messages must be 0 or more, or -1 for no limit")
	case f.timeoutMillis < consume.Unlimited || f.timeoutMillis > math.MaxInt32:
		return usageErrorf("--timeout-ms must be from 0 to %d, or -1 for no limit", math.MaxInt32)
	}
	return nil
}

func (f *consumeFlags) completeJob(cmd *cobra.Command) (err error) {
	job := &f.job
	job.IdleTimeout = time.Duration(f.timeoutMillis) * time.Millisecond
	job.Warn = func(problem error) { printWarning(cmd, problem.Error()) }
	if job.Include, err = kafkacli.ParsePattern(f.include); err != nil {
		return usageError{err}
	}
	switch {
	case f.fromBeginning || f.offset == "earliest":
		job.Offset = consume.Earliest
	case f.offset == "latest":
		job.Offset = consume.Latest
	default:
		if job.Offset, err = strconv.ParseInt(f.offset, 10, 64); err != nil || job.Offset < 0 {
			return usageErrorf("--offset must be earliest, latest or a number from 0 up, not %q", f.offset)
		}
	}
	job.Format, err = parseLineFormat(f.format, consume.ParseFormat)
	return err
}
