package cli

import (
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/stored"
)

func newWALCommand(flags pipelineFlags) *cobra.Command {
	var options stored.WALOptions
	cmd := newGroupCommand("wal", "Inspect WAL channels, also while the agent runs")
	flags.addFilesAndDataDir(cmd)
	cmd.PersistentFlags().StringVar(&options.Channel, "channel", "", "only this channel")
	cmd.PersistentFlags().BoolVar(&options.JSON, "json", false, "print JSON, one object to a line")

	verify := &cobra.Command{
		Use:   "verify",
		Short: "Read every entry, and report the backlog and any damage",
		Args:  cobra.NoArgs,
		RunE: flags.inDataDir(func(cmd *cobra.Command, dataDir string, _ []string) error {
			return stored.VerifyWAL(cmd.Context(), cmd.OutOrStdout(), dataDir, options)
		}),
	}
	dump := &cobra.Command{
		Use:   "dump",
		Short: "Print the undelivered events",
		Args:  cobra.NoArgs,
		RunE: flags.inDataDir(func(cmd *cobra.Command, dataDir string, _ []string) error {
			return stored.DumpWAL(cmd.Context(), cmd.OutOrStdout(), dataDir, options)
		}),
	}
	dump.Flags().BoolVar(&options.All, "all", false, "also print delivered events that are still on disk")
	cmd.AddCommand(verify, dump)
	return cmd
}
