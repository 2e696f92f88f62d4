package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

const defaultBootstrapServer = "127.0.0.1:9092"

// kafkaCommands are the commands that stand in for Kafka's scripts.
func kafkaCommands() []*cobra.Command {
	return []*cobra.Command{
		newTopicsCommand(), newProduceCommand(), newConsumeCommand(), newGroupsCommand(), newClusterCommand(), newACLsCommand(), newUsersCommand(),
	}
}

// clientFlags are the flags with which every Kafka command finds its cluster.
type clientFlags struct {
	servers    string
	configFile string
	properties []string // from a flag of the command's own; they override the file
}

// register adds the flags. Aliases map the spellings of other Kafka releases to the command's own.
func (f *clientFlags) register(cmd *cobra.Command, aliases map[string]string) {
	flags := cmd.Flags()
	flags.StringVar(&f.servers, "bootstrap-server", defaultBootstrapServer, "brokers to ask first, as `host:port,...`; also --broker-list")
	flags.StringVar(&f.configFile, "command-config", "", "Java properties `file` of client settings")
	flags.String("zookeeper", "", "")
	flags.Bool("new-consumer", false, "")
	flags.Lookup("zookeeper").Hidden = true
	flags.Lookup("new-consumer").Hidden = true
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "broker-list" {
			return "bootstrap-server"
		}
		if own, isAlias := aliases[name]; isAlias {
			name = own
		}
		return pflag.NormalizedName(name)
	})
}

// target checks the flags. Each reader takes the client properties that only its command knows.
func (f *clientFlags) target(cmd *cobra.Command, readers ...func(*kafkacli.Properties)) (kafkacli.Target, error) {
	if err := checkRetiredFlags(cmd); err != nil {
		return kafkacli.Target{}, err
	}
	properties, err := f.load()
	if err != nil {
		return kafkacli.Target{}, usageError{err}
	}
	if cmd.Flags().Changed("bootstrap-server") {
		properties.Set("bootstrap.servers", f.servers)
	}
	target := kafkacli.NewTarget(defaultBootstrapServer, properties)
	for _, read := range readers {
		read(properties)
	}
	if err := properties.Err(); err != nil {
		return kafkacli.Target{}, usageError{err}
	}
	if unused := properties.Unused(); unused != "" {
		printWarning(cmd, "these client properties have no effect here: "+unused)
	}
	return target, nil
}

func (f *clientFlags) load() (*kafkacli.Properties, error) {
	var fromFile map[string]string
	fromFlags, err := kafkacli.ParsePairs("a client property", f.properties)
	if err != nil {
		return nil, err
	}
	if f.configFile != "" {
		if fromFile, err = kafkacli.ReadFile(f.configFile); err != nil {
			return nil, fmt.Errorf("--command-config: %w", err)
		}
	}
	return kafkacli.NewProperties(fromFile, fromFlags), nil
}

func checkRetiredFlags(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if flags.Changed("zookeeper") && !flags.Changed("bootstrap-server") {
		return usageErrorf("ZooKeeper is not used: replace --zookeeper with --bootstrap-server and a broker's address, such as %s",
			defaultBootstrapServer)
	}
	for _, name := range []string{"zookeeper", "new-consumer"} {
		if flags.Changed(name) {
			printWarning(cmd, "--"+name+" is ignored")
		}
	}
	return nil
}

// parseLineFormat reads the arguments of --property, where a name that parse does not know is an error.
func parseLineFormat[Format any](pairs []string, parse func(*kafkacli.Properties) Format) (format Format, err error) {
	values, err := kafkacli.ParsePairs("--property", pairs)
	if err != nil {
		return format, usageError{err}
	}
	properties := kafkacli.NewProperties(values)
	format = parse(properties)
	properties.RejectUnknown()
	if err := properties.Err(); err != nil {
		return format, usageError{err}
	}
	return format, nil
}

func printWarning(cmd *cobra.Command, text string) {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s: warning: %s\n", cmd.CommandPath(), text)
}
