// Package cluster does the work of `agent cluster`. It keeps no state of its own: each action looks at the cluster,
// asks for what is missing, and waits until it shows. So any of them can be interrupted and run again.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// A wait says what it waits for after quietTime: again after quietTime if that changes, else after repeatTime.
	quietTime  = time.Second
	repeatTime = 30 * time.Second
	// lagLimit is how long a broker's metadata may take to show a change that the controller has made.
	lagLimit = 15 * time.Second
	// maxRebuffs tells a listener that wants a login from a broker that was just stopping.
	maxRebuffs = 3
)

// Request is what the user asked for. Each action reads the fields that concern it.
type Request struct {
	ID          int32 // a broker's; for LogDirs, -1 is all
	Members     int   // how many must be up; 0: all
	Topics      Selection
	Copies      int
	Assignments []Assignment
	Typed       bool // the one assignment comes from flags, and not from a file that may be old
	Cancel      bool
	Unclean     bool
	DryRun      bool
	NoWait      bool
	JSON        bool
}

// Admin manages one cluster. It asks one broker for as long as that one answers, so that what it sees does not go
// back in time, and then the next that it has heard of.
type Admin struct {
	target   kafkacli.Target
	out, log io.Writer // for results; for progress and warnings
	addrs    []string  // the first is the one in use
	conn     *kafkaclient.Conn
	// patient is whether to wait for a cluster that does not answer. A wrong address fails at once, an outage does not.
	patient bool
	// rebuffs counts the brokers' hang-ups at a first request, since the last answer.
	rebuffs int
}

// NewAdmin returns an Admin for one action, which connects when it must.
func NewAdmin(target kafkacli.Target, out, log io.Writer) *Admin {
	return &Admin{target: target, out: out, log: log, addrs: target.Servers()}
}

// Close closes the connection.
func (a *Admin) Close() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}

// pending is an error that time may mend.
type pending struct {
	error
	// elsewhere is whether another broker may do better.
	elsewhere bool
}

func pendingf(format string, args ...any) error { return pending{error: fmt.Errorf(format, args...)} }

// Request makes Admin a kmsg.Requestor.
func (a *Admin) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	response, err := a.conn.Request(ctx, request)
	if err == nil || errors.Is(err, kafkaclient.ErrUnsupported) {
		a.rebuffs = 0
		return response, err
	}
	if errors.As(err, new(kafkaclient.HangUp)) {
		if a.rebuffs++; a.rebuffs >= maxRebuffs {
			return nil, err
		}
	}
	return nil, pending{err, true}
}

func (a *Admin) connect(ctx context.Context) error {
	var failures []error
	for a.conn == nil && len(failures) < len(a.addrs) {
		var err error
		if a.conn, err = a.target.Dial(ctx, a.addrs[0]); err != nil {
			failures = append(failures, err)
			a.turnToNext()
		}
	}
	switch {
	case a.conn != nil:
		a.patient = true
		return nil
	case a.patient && kafkaclient.Denial(failures[0]) == nil:
		return pending{error: failures[0]}
	}
	return errors.Join(failures...)
}

func (a *Admin) turnToNext() {
	a.Close()
	a.addrs = append(a.addrs[1:], a.addrs[0])
}

func (a *Admin) learn(addr string) {
	if !slices.Contains(a.addrs, addr) {
		a.addrs = append(a.addrs, addr)
	}
}

// persist calls attempt until it returns anything but a pending error, or ctx ends.
func (a *Admin) persist(ctx context.Context, attempt func() error) error {
	var reason error
	said, saidAt := "", time.Now()
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return stopped(ctx, reason)
		}
		wait, ok := errors.AsType[pending](err)
		if !ok {
			return err
		}
		if reason = err; wait.elsewhere {
			a.turnToNext()
		}
		if since := time.Since(saidAt); since > repeatTime || since > quietTime && said != err.Error() {
			said, saidAt = err.Error(), time.Now()
			fmt.Fprintln(a.log, "Waiting:", said)
		}
		select {
		case <-ctx.Done():
			return stopped(ctx, reason)
		case <-time.After(pause):
		}
	}
}

func stopped(ctx context.Context, waitingFor error) error {
	if waitingFor == nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %s", context.Cause(ctx), waitingFor.Error())
}

// refusal turns an error code into an error, in the broker's own words if it gave any.
func refusal(code int16, message *string) error {
	kind := kerr.ErrorForCode(code)
	if kind == nil {
		return nil
	}
	err := kind
	if message != nil && *message != "" {
		err = worded{*message, kind}
	}
	if slices.Contains([]error{kerr.NotController, kerr.RequestTimedOut, kerr.BrokerNotAvailable, kerr.LeaderNotAvailable}, kind) {
		return pending{err, true} // the controller is changing, or this broker has lost touch with it
	}
	return err
}

type worded struct {
	message string
	kind    error
}

func (w worded) Error() string { return w.message }
func (w worded) Unwrap() error { return w.kind }
