package cli

import (
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace/millrace/agent/internal/gcpace"
	"github.com/millrace/millrace/agent/internal/progress"
	"github.com/millrace/millrace/pipelines"
)

func newRunCommand(flags pipelineFlags) *cobra.Command {
	var options pipelines.Options
	cmd := &cobra.Command{
		Use:   "run -f pipeline.hcl",
		Short: "Run a pipeline, a broker, or both",
		Long: "Run a pipeline, a broker, or both, until SIGINT or SIGTERM. Channels then drain for at most\n" +
			"shutdown_timeout, and the agent exits within five seconds more. A second signal ends it at once.",
		Args: noFileArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("timeout") && (!options.Once || options.Timeout <= 0) {
				return usageErrorf("--timeout takes a positive duration, and goes with --once")
			}
			pipeline, err := flags.load(cmd, true)
			if err != nil {
				return err
			}
			// Neither a closed terminal nor a closed pipe may end the agent before it saves its cursors.
			signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
			gcpace.Start()
			var logs io.Writer = os.Stderr
			if options.Once && term.IsTerminal(int(os.Stderr.Fd())) {
				bar := progress.New(os.Stderr)
				defer bar.Close()
				logs, options.Progress, options.Stdout = bar.Above(os.Stderr), bar.Set, bar.Above(os.Stdout)
			}
			options.DataDir, options.Log = flags.dataDir, slog.New(slog.NewTextHandler(logs, nil))
			return pipeline.Run(cmd.Context(), options)
		},
	}
	flags.addFilesAndDataDir(cmd)
	cmd.Flags().BoolVar(&options.Once, "once", false, "ship what the sources hold now, then exit")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 0, "with --once, fail if that takes longer than this")
	return cmd
}
