package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace/millrace/agent/internal/stored"
)

func newDeadLetterCommand(flags pipelineFlags) *cobra.Command {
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
			if len(ids) == 0 && !confirm(cmd, "Delete every dead letter that is not queued? They may be the only copy.") {
				return errors.New("nothing was deleted")
			}
			return stored.PurgeLetters(cmd.OutOrStdout(), dataDir, ids)
		}),
	}
	cmd.AddCommand(list, replay, purge)
	return cmd
}

// confirm asks a person at a terminal. A script is taken at its word.
func confirm(cmd *cobra.Command, question string) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	var answer string
	_, _ = fmt.Scanln(&answer) // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
