package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/agent/internal/gcpace"
	"github.com/millrace/millrace/agent/internal/logging"
	"github.com/millrace/millrace/agent/internal/progress"
	"github.com/millrace/millrace/agent/internal/systemd"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines"
)

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
}

type runFlags struct {
	pipelineFlags
	options             pipelines.Options
	logFormat, logLevel string
}

func newRunCommand(flags pipelineFlags) *cobra.Command {
	r := &runFlags{pipelineFlags: flags}
	cmd := &cobra.Command{
		Use:   "run -f pipeline.hcl",
		Short: "Run a pipeline, a broker, or both",
		Long: "Run a pipeline, a broker, or both, until SIGINT or SIGTERM. Channels then drain for at most\n" +
			"shutdown_timeout, and the agent exits within five seconds more. A second signal ends it at once.\n" +
			"SIGHUP reloads the pipeline's files.",
		Args: noFileArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd) },
	}
	r.addFilesAndDataDir(cmd)
	cmd.Flags().BoolVar(&r.options.Once, "once", false, "ship what the sources hold now, then exit")
	cmd.Flags().DurationVar(&r.options.Timeout, "timeout", 0, "with --once, fail if that takes longer than this")
	cmd.Flags().StringVar(&r.logFormat, "log-format", "text", "text or json")
	cmd.Flags().StringVar(&r.logLevel, "log-level", "info", "the least that is logged: debug, info, warn or error")
	for flag, values := range map[string][]string{"log-format": {"text", "json"}, "log-level": {"debug", "info", "warn", "error"}} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	return cmd
}

func (r *runFlags) run(cmd *cobra.Command) error {
	asJSON := strings.EqualFold(r.logFormat, "json")
	level, known := logLevels[strings.ToLower(r.logLevel)]
	switch {
	case cmd.Flags().Changed("timeout") && (!r.options.Once || r.options.Timeout <= 0):
		return usageErrorf("--timeout takes a positive duration, and goes with --once")
	case !asJSON && !strings.EqualFold(r.logFormat, "text"):
		return usageErrorf("--log-format takes text or json, not %q", r.logFormat)
	case !known:
		return usageErrorf("--log-level takes debug, info, warn or error, not %q", r.logLevel)
	}
	// Neither a closed terminal nor a closed pipe may end the agent before it saves its cursors.
	r.options.Reload = hangups()
	signal.Ignore(syscall.SIGPIPE)
	var logs io.Writer = os.Stderr
	if r.options.Once && !asJSON && term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progress.New(os.Stderr)
		defer bar.Close()
		logs, r.options.Progress, r.options.Stdout = bar.Above(os.Stderr), bar.Set, bar.Above(os.Stdout)
	}
	log, flush := logging.New(logs, asJSON, level)
	logging.Adopt(log)
	if r.options.DataDir, r.options.Log = r.dataDir, log; asJSON {
		cmd.SetErr(logging.Reports(log))
	}
	pipeline, err := r.load(cmd, true)
	if err == nil {
		err = runInService(cmd.Context(), pipeline, r.options)
	}
	if flush(); err != nil && asJSON {
		log.Error("the agent has failed", "error", err)
		return loggedError{err}
	}
	return err
}

// hangups has room for one SIGHUP, which stands for all that come before it is taken. It lasts as long as the process.
func hangups() <-chan struct{} {
	signals, reloads := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		for range signals {
			select {
			case reloads <- struct{}{}:
			default:
			}
		}
	}()
	return reloads
}

// runInService runs the pipeline with a control socket, and keeps systemd informed.
func runInService(ctx context.Context, pipeline *pipelines.Pipeline, options pipelines.Options) error {
	gcpace.Start()
	notifier := systemd.New(options.Log)
	defer notifier.Close()
	var running live.Pipeline
	var hooks live.Hooks
	hooks.Watch = func(p live.Pipeline) func() {
		running = p
		notifier.Tell(live.Starting, nil)
		return openControlSocket(p, options.Log)
	}
	hooks.OnPhase = func(phase live.Phase) { notifier.Tell(phase, running.Snapshot().LastReload) }
	return pipeline.Run(live.WithHooks(ctx, hooks), options)
}

// openControlSocket lets the agent ship without one, since some file systems can't hold a socket.
func openControlSocket(p live.Pipeline, log *slog.Logger) (closeIt func()) {
	stop, err := control.Serve(p, log)
	if err != nil {
		log.Warn("can't open the control socket, so 'agent status' and 'agent tap' will find no agent", "error", err)
		return nil
	}
	return func() {
		if err := stop(); err != nil {
			log.Warn("can't remove the control socket", "error", err)
		}
	}
}
