package exec

import (
	"bytes"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
)

// The limits of what a command can add to the agent's log.
const (
	stderrLineBytes      = 2 << 10
	stderrBurstLines     = 200
	stderrLinesPerSecond = 10
)

// stderrLog logs the lines of one run's stderr.
type stderrLog struct {
	env  component.Env
	pace *rate.Limiter
	line []byte
}

func (l *stderrLog) take(data []byte, ended bool) time.Duration {
	for part := range bytes.Lines(data) {
		l.line = append(l.line, part[:min(len(part), stderrLineBytes-len(l.line))]...)
		if part[len(part)-1] == '\n' {
			l.log()
		}
	}
	if ended {
		l.log()
	}
	return 0
}

func (l *stderrLog) log() {
	switch line := bytes.TrimRight(l.line, "\r\n"); {
	case len(line) == 0:
	case l.pace.Allow():
		l.env.Log.Warn("the command wrote to stderr", "line", string(line))
	default:
		l.env.Status.Count("unlogged_stderr_lines", 1)
	}
	l.line = l.line[:0]
}
