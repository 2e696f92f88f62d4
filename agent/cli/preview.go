package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/preview"
	"github.com/millrace/millrace/pipelines/component"
)

func newPreviewCommand(flags pipelineFlags) *cobra.Command {
	var source, path string
	var asJSON bool
	var limit uint
	cmd := &cobra.Command{
		Use:   "preview -f pipeline.hcl --source NAME FILE",
		Short: "Show the events and routes that a sample file gives",
		Long:  "Show the events and routes that a sample file gives. Nothing is sent, written or renamed, and no port is bound.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name the pipeline with -f, and then one sample file, or /dev/stdin")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			pipeline, err := flags.load(cmd, true)
			if err != nil {
				return err
			}
			var sample component.Sample
			if sample.Path, err = filepath.Abs(cmp.Or(path, args[0])); err != nil {
				return err
			}
			if sample.File, err = os.Open(args[0]); err != nil {
				return err
			}
			defer sample.File.Close()
			outcomes, err := pipeline.Preview(cmd.Context(), source, sample, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			if err != nil {
				return usageErrorf("--source: %w", err)
			}
			return preview.Print(cmd.OutOrStdout(), outcomes, limit, asJSON)
		},
	}
	flags.addFiles(cmd)
	cmd.Flags().StringVar(&source, "source", "", "the source that reads the sample; needed if there are several")
	cmd.Flags().StringVar(&path, "as", "", "the path that the file would have on a real host, for the file and basename headers")
	cmd.Flags().UintVar(&limit, "max-events", 0, "stop after so many events")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object to a line")
	return cmd
}
