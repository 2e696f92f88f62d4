package exec

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// running is the activity that is reported as failing from a bad end until a run ends well, or outlasts the
// longest delay. Output says nothing: many a command prints before it fails.
const running = "running the command"

type source struct {
	*settings
	env        component.Env
	format     *lines.Format
	stderrPace *rate.Limiter
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	format, err := lines.NewFileFormat(s.FileSettings, false, env)
	if err != nil {
		return nil, err
	}
	return &source{s, env, format, rate.NewLimiter(stderrLinesPerSecond, stderrBurstLines)}, nil
}

func (s *source) Run(ctx context.Context, out component.Emitter) error {
	to := outlet.Open(ctx, outlet.GraceTime, out, s.env)
	defer to.Close()
	var failureDelay time.Duration
	for ctx.Err() == nil {
		began := time.Now()
		ended := s.recoverAfter(s.MaxRestartDelay)
		err := s.runOnce(ctx, to)
		ended()
		switch {
		case ctx.Err() != nil:
			return nil
		case s.env.Once:
			return err
		case s.Restart == never || s.Restart == onFailure && err == nil:
			s.noteEnd(err)
			<-ctx.Done()
			return nil
		}
		s.env.Status.Report(running, err)
		failureDelay = s.nextFailureDelay(failureDelay, time.Since(began), err)
		select {
		case <-ctx.Done():
		case <-time.After(max(s.RestartDelay, failureDelay)):
		}
	}
	return nil
}

// recoverAfter reports a recovery once the time has passed, but never after cancel has returned.
func (s *source) recoverAfter(wait time.Duration) (cancel func()) {
	reported := make(chan struct{})
	timer := time.AfterFunc(wait, func() {
		s.env.Status.Report(running, nil)
		close(reported)
	})
	return func() {
		if !timer.Stop() {
			<-reported
		}
	}
}

// nextFailureDelay doubles with each failure in a row. A run that outlasts the longest delay ends the row.
func (s *source) nextFailureDelay(last, lasted time.Duration, err error) time.Duration {
	switch {
	case err == nil:
		return 0
	case last == 0 || lasted >= s.MaxRestartDelay:
		return s.RestartDelay
	}
	return min(2*last, s.MaxRestartDelay)
}

func (s *source) noteEnd(err error) {
	if err != nil {
		s.env.Log.Error("the command failed, and is not restarted", "error", err)
		return
	}
	s.env.Status.Report(running, nil)
	s.env.Log.Info("the command has ended, and is not restarted")
}

// runOnce returns when the command and its group have ended, and all their output is emitted.
// Errors name the program alone, since arguments may hold secrets.
func (s *source) runOnce(ctx context.Context, to *outlet.Outlet) error {
	s.env.Status.Count("started_commands", 1)
	text := to.NewText(s.format, s.Command[0], nil, to.Emit)
	stderr := &stderrLog{env: s.env, pace: s.stderrPace}
	err := runGroup(ctx, s.command(), text.Take, stderr.take)
	if err == nil || ctx.Err() != nil {
		return nil
	}
	s.env.Status.Count("failed_commands", 1)
	return fmt.Errorf("run %s: %w", s.Command[0], err)
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}

func (*source) Close() error { return nil }
