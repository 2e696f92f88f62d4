package kafka

import (
	"context"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

// drainPoll is how often a run with Once looks whether events still wait on disk.
const drainPoll = 50 * time.Millisecond

// sink is what lasts from one producer to the next.
type sink struct {
	*settings
	env          component.Env
	backlog      backlog.Dir
	cluster      *kafkaclient.Cluster // for one lookup at a time
	troubles     troubles
	refreshEvery time.Duration
	owner        *owner // nil unless exactly once
}

func backlogIn(stateDir string) backlog.Dir { return backlog.Dir(filepath.Join(stateDir, "waiting")) }

// Undelivered counts the batches that wait for their topic in a sink's folder.
func (*settings) Undelivered(stateDir string) (uint64, error) {
	files, err := backlogIn(stateDir).List()
	return uint64(len(files)), err
}

func (s *settings) Open(env component.Env) (component.Sink, error) {
	cluster, err := s.Cluster(env)
	if err != nil {
		return nil, err
	}
	k := &sink{
		settings: s, env: env, backlog: backlogIn(env.StateDir), cluster: cluster,
		refreshEvery: refreshInterval, troubles: troubles{status: env.Status, present: map[string]bool{}},
	}
	if s.ExactlyOnce() {
		k.owner, err = loadOwner(env.StateDir)
	}
	return k, err
}

func (s *sink) Run(ctx context.Context, in component.Intake) error {
	s.backlog.Tidy()
	defer s.backlog.Tidy()
	if s.ExactlyOnce() {
		return s.runExactlyOnce(ctx, in)
	}
	files, err := s.backlog.List()
	if err == nil {
		files, err = backlog.KeepAll(files)
	}
	if err != nil {
		return err
	}
	return s.produce(ctx, in, files, nil)
}

// Drain waits until no event waits on disk for its topic.
func (s *sink) Drain(ctx context.Context) error {
	for {
		if batches, err := s.Undelivered(s.env.StateDir); err != nil || batches == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(drainPoll):
		}
	}
}

// troubles reports to the status, and ends what an earlier producer has left standing there once a later one
// delivers. That one may never do the same things again.
type troubles struct {
	status    *component.Status
	present   map[string]bool // by activity; false for those of an earlier producer
	inherited bool
}

func (t *troubles) report(activity string, err error) {
	if t.status.Report(activity, err); err == nil {
		delete(t.present, activity)
	} else {
		t.present[activity] = true
	}
}

// fail reports what may keep the sink from delivering at all.
func (t *troubles) fail(activity string, err error) {
	t.report(activity, err)
	t.status.SetFailing(true)
}

func (t *troubles) inherit() {
	for activity := range t.present {
		t.present[activity], t.inherited = false, true
	}
}

func (t *troubles) delivered() {
	t.status.SetFailing(false)
	if !t.inherited {
		return
	}
	t.inherited = false
	for activity, own := range t.present {
		if !own {
			t.report(activity, nil)
		}
	}
}
