// Package logging makes the log of 'agent run'.
package logging

import (
	"io"
	"log/slog"
	"regexp"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/shown"
)

// New returns a log that folds repeats. flush writes the counts that are due, and is for the end of a run.
func New(out io.Writer, asJSON bool, level slog.Level) (log *slog.Logger, flush func()) {
	var format slog.Handler = slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})
	if asJSON {
		format = slog.NewJSONHandler(shown.JSONLines(out), &slog.HandlerOptions{Level: level, ReplaceAttr: spellDuration})
	}
	w := new(window)
	return slog.New(&folder{next: format, window: w}), w.end
}

// spellDuration gives "10s", as the text format does, in place of nanoseconds without a unit.
func spellDuration(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		a.Value = slog.StringValue(a.Value.String())
	}
	return a
}

// Adopt sends to log what libraries write to the process's own logs. Call it before they are at work.
func Adopt(log *slog.Logger) {
	slog.SetLogLoggerLevel(slog.LevelWarn) // those that use package log do so for errors
	slog.SetDefault(log)
	// Sarama's failures reach the log through its callers. The rest tells of each connection.
	sarama.Logger = slog.NewLogLogger(log.With("library", "sarama").Handler(), slog.LevelDebug)
}

// Reports returns a writer of whole reports on a pipeline's files. It logs each problem as one record.
func Reports(log *slog.Logger) io.Writer { return reports{log} }

type reports struct{ log *slog.Logger }

func (r reports) Write(report []byte) (int, error) {
	for line := range strings.SplitSeq(string(report), "\n") {
		switch {
		case line == "" || quotation.MatchString(line):
		case strings.Contains(line, ": warning: "):
			r.log.Warn("the pipeline has a doubtful setting", "problem", line)
		default:
			r.log.Error("the pipeline has an error", "problem", line)
		}
	}
	return len(report), nil
}

// quotation is a line of a report that quotes or underlines the file.
var quotation = regexp.MustCompile(`^[ \d]+ \| `)
