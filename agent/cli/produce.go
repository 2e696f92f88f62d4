package cli

import (
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/agent/internal/produce"
)

type produceFlags struct {
	client clientFlags
	format []string
	job    produce.Job
}

func newProduceCommand() *cobra.Command {
	var f produceFlags
	cmd := &cobra.Command{
		Use:     "produce --topic NAME",
		Short:   "Send the lines of stdin to a topic, in place of kafka-console-producer.sh",
		Example: "  echo 'web1:started' | agent produce --topic logs --property parse.key=true --property key.separator=:",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.job.Topic, "topic", "", "the topic's `name`")
	flags.StringArrayVar(&f.format, "property", nil,
		"how to read a line, as `name=value`: parse.key, key.separator, parse.headers, ...; repeats")
	flags.StringArrayVar(&f.client.properties, "producer-property", nil,
		"a client setting, as `name=value`: acks, compression.type, ...; repeats")
	f.client.register(cmd, map[string]string{
		"reader-property":  "property",
		"command-property": "producer-property",
		"producer.config":  "command-config",
	})
	return cmd
}

func (f *produceFlags) run(cmd *cobra.Command) (err error) {
	job := f.job
	if job.Topic == "" {
		return usageErrorf("give the topic with --topic")
	}
	if job.Format, err = parseLineFormat(f.format, produce.ParseFormat); err != nil {
		return err
	}
	target, err := f.client.target(cmd, func(p *kafkacli.Properties) { job.Delivery = produce.ParseDelivery(p) })
	if err != nil {
		return err
	}
	return job.Run(cmd.Context(), target, cmd.InOrStdin())
}
