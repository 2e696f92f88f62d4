// Package cli is the agent's commands, for a binary with components of its own as for the stock one.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/pipelines"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// oneSignal is how long further signals count as the first: timeout(1), for one, sends two at once.
const oneSignal = 500 * time.Millisecond

// usageError marks a command's error as wrong usage or an invalid pipeline.
type usageError struct{ error }

// loggedError marks a command's error as one that it has shown itself.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command that the process's arguments name, and exits. Pipeline files may name these components.
func Main(components pipelines.Components) { os.Exit(execute(components, os.Args[1:])) }

// execute runs one command. Its context ends at SIGINT or SIGTERM; a second signal kills the process.
func execute(components pipelines.Components, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(oneSignal, stop) })

	accepted := false // whether the command line got past cobra's checks
	root := newRootCommand(components)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		accepted = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !errors.As(err, new(loggedError)) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.CommandPath(), err)
	}
	if !accepted {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	if !accepted || errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

func newRootCommand(components pipelines.Components) *cobra.Command {
	root := &cobra.Command{
		Use:           "agent",
		Short:         "Millrace ships logs to Kafka topics, and can be that Kafka too",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addVersionFlag(root)
	flags := pipelineFlags{components: components}
	root.AddCommand(newRunCommand(flags), newValidateCommand(flags), newPreviewCommand(flags))
	root.AddCommand(newStatusCommand(flags), newTapCommand(flags))
	root.AddCommand(newWALCommand(flags), newDeadLetterCommand(flags), newVersionCommand())
	root.AddCommand(newImportCommand(components))
	root.AddCommand(kafkaCommands()...)
	return root
}

// newGroupCommand returns a command that only holds others. Cobra's own would answer a misspelt
// one with help and status 0, which a script would take for success.
func newGroupCommand(name, short string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageErrorf("name a command\n%s", cmd.UsageString())
		},
	}
}
