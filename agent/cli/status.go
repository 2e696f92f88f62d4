package cli

import (
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/agent/internal/status"
)

func newStatusCommand(flags pipelineFlags) *cobra.Command {
	var options status.Options
	cmd := &cobra.Command{
		Use:   "status -f pipeline.hcl [PATH...]",
		Short: "Show how far the running agent has come in each file, channel and sink",
		Long: "Show how far the running agent has come in each file, channel and sink, and what is failing.\n" +
			"With PATH, list only the files whose path holds that text.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			dataDir, err := flags.findDataDir(cmd)
			if err != nil {
				return err
			}
			answer, err := control.AskStatus(cmd.Context(), dataDir)
			if err != nil {
				return err
			}
			options.Paths = paths
			return status.Print(cmd.OutOrStdout(), answer, options)
		},
	}
	flags.addFilesAndDataDir(cmd)
	cmd.Flags().BoolVar(&options.All, "all", false, "list every file and failure")
	cmd.Flags().BoolVar(&options.AsJSON, "json", false, "print one JSON object, with every file and failure")
	return cmd
}
