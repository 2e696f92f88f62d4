package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/agent/internal/status"
)

type tapFlags struct {
	rate            int
	count           uint
	headers, asJSON bool
}

func newTapCommand(flags pipelineFlags) *cobra.Command {
	var t tapFlags
	cmd := &cobra.Command{
		Use:   "tap -f pipeline.hcl [BLOCK...]",
		Short: "Stream a sample of the running agent's events",
		Long: "Stream a sample of the events that pass the blocks, such as source.apps, channel.buffer or sink.out, or else\n" +
			"all sources, until Ctrl-C. The pipeline never waits for a tap.",
		RunE: func(cmd *cobra.Command, blocks []string) error {
			if t.rate < 1 || t.rate > control.MaxTapRate {
				return usageErrorf("--rate takes from 1 to %d events a second", control.MaxTapRate)
			}
			dataDir, err := flags.findDataDir(cmd)
			if err != nil {
				return err
			}
			switch err = t.stream(cmd, dataDir, blocks); {
			case cmd.Context().Err() != nil:
				return nil
			case errors.As(err, new(control.WrongRequest)):
				return usageError{err}
			}
			return err
		},
	}
	flags.addFilesAndDataDir(cmd)
	cmd.Flags().IntVar(&t.rate, "rate", 10, "at most so many events a second")
	cmd.Flags().UintVarP(&t.count, "max-events", "n", 0, "stop after so many events")
	cmd.Flags().BoolVar(&t.headers, "headers", false, "print each event's headers too")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print each event, with its headers, as one JSON object to a line")
	return cmd
}

func (t tapFlags) stream(cmd *cobra.Command, dataDir string, blocks []string) error {
	tap, err := control.OpenTap(cmd.Context(), dataDir, blocks, t.rate)
	if err != nil {
		return err
	}
	defer tap.Close()
	fmt.Fprintf(cmd.ErrOrStderr(), "Waiting for events, of which at most %d a second are shown. Ctrl-C ends it.\n", t.rate)
	for printed := uint(0); t.count == 0 || printed < t.count; printed++ {
		e, err := tap.Next()
		if err == nil && t.asJSON {
			err = status.PrintEventJSON(cmd.OutOrStdout(), e)
		} else if err == nil {
			err = status.PrintEvent(cmd.OutOrStdout(), e, t.headers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
