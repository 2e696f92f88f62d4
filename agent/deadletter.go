package main

import (
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/stored"
)

func newDeadLetterCommand() *cobra.Command {
	var flags pipelineFlags
	var asJSON bool
	cmd := newGroupCommand("dead-letter", "Work on events that could not be delivered, also while the agent runs")
	flags.addFilesAndDataDir(cmd)

	list := &cobra.Command{
		Use:   "list [ID...]",
		Short: "List dead letters, with their place and reason",
		RunE: flags.inDataDir(func(cmd *cobra.Command, dataDir string, ids []string) error {
			return stored.ListLetters(cmd.OutOrStdout(), dataDir, ids, asJSON)
		}),
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print every event, with its body and headers, as one JSON object to a line")
	replay := &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Queue these dead letters, or all, for the agent to send again, now or at its next start",
		RunE: flags.inDataDir(func(cmd *cobra.Command, dataDir string, ids []string) error {
			return stored.ReplayLetters(cmd.OutOrStdout(), dataDir, ids)
		}),
	}
	purge := &cobra.Command{
		Use:   "purge [ID...]",
		Short: "Delete these dead letters, or all that are not queued, for good",
		RunE: flags.inDataDir(func(cmd *cobra.Command, dataDir string, ids []string) error {
			return stored.PurgeLetters(cmd.OutOrStdout(), dataDir, ids)
		}),
	}
	cmd.AddCommand(list, replay, purge)
	return cmd
}
