package cli

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/importer"
	"github.com/millrace/millrace/pipelines"
)

func newImportCommand(components pipelines.Components) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Print a Flume configuration, or Kafka's server.properties, as a pipeline file",
		Long: "Print a Flume configuration, or Kafka's server.properties, as a pipeline file.\n\n" +
			"What has no counterpart is named with its line, on stderr and in a comment, and the exit status is 1.",
		Example: "  agent import --name a1 flume.conf > pipeline.hcl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return usageError{err}
			}
			defer file.Close()
			result, err := importer.Import(file, agent, components)
			if err != nil {
				return usageErrorf("%s: %w", args[0], err)
			}
			if _, err := cmd.OutOrStdout().Write(result.HCL); err != nil {
				return err
			}
			result.Report(cmd.ErrOrStderr(), args[0])
			if problems := result.Problems(); problems > 0 {
				return fmt.Errorf("the result does not yet do the same job: see the %s marked NOT IMPORTED", english.Plural(problems, "comment", ""))
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&agent, "name", "n", "", "the Flume agent to import, where the file has several")
	return cmd
}
