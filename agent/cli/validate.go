package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newValidateCommand(flags pipelineFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f pipeline.hcl",
		Short: "Report every problem in a pipeline, without running it",
		Args:  noFileArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := flags.load(cmd, true); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "The pipeline is valid.")
			return err
		},
	}
	flags.addFiles(cmd)
	return cmd
}
