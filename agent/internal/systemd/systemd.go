// Package systemd tells the service manager, if there is one, how far a run has come.
package systemd

import (
	"log/slog"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/live"
)

const (
	// A manager that reads nothing must not hold up the pipeline: so many messages wait for it, and at the end so long.
	maxWaiting   = 64
	closeTimeout = time.Second
	// maxStatusRunes keeps a message within systemd's 4,096 bytes.
	maxStatusRunes = 500
)

// Notifier is for one run. Its methods are called one at a time.
type Notifier struct {
	messages chan string
	sent     chan struct{}
}

// New returns a Notifier that has told nothing yet.
func New(log *slog.Logger) *Notifier {
	n := &Notifier{make(chan string, maxWaiting), make(chan struct{})}
	go func() {
		defer close(n.sent)
		for message := range n.messages {
			if _, err := daemon.SdNotify(false, message); err != nil {
				log.Warn("can't notify systemd through NOTIFY_SOCKET", "error", err)
			}
		}
	}()
	return n
}

// Tell never waits. lastReload may be nil.
func (n *Notifier) Tell(phase live.Phase, lastReload *live.Reload) {
	var state string
	status := string(phase)
	switch phase {
	case live.Starting:
	case live.Running:
		if state = daemon.SdNotifyReady + "\n"; lastReload != nil && lastReload.Error != "" {
			status += "; the last reload was refused: " + summary(lastReload.Error)
		}
	case live.Reloading:
		state = daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec()
	case live.Stopping:
		state = daemon.SdNotifyStopping + "\n"
	}
	select {
	case n.messages <- state + "STATUS=" + status:
	default:
	}
}

// summary is one line, since another would be a message of its own.
func summary(text string) string {
	runes := []rune(shown.Line(strings.Join(strings.Fields(text), " ")))
	return string(runes[:min(len(runes), maxStatusRunes)])
}

// Close sends what waits.
func (n *Notifier) Close() {
	close(n.messages)
	select {
	case <-n.sent:
	case <-time.After(closeTimeout):
	}
}
