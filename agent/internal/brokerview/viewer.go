package brokerview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/millrace/millrace/agent/internal/cluster"
	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/live"
)

const (
	// freshFor is how long after it was finished a view is given out again.
	freshFor = time.Second
	// patience bounds a whole view, well within Prometheus's default of ten seconds for a scrape.
	patience = 3 * time.Second
)

// Viewer makes views. It holds no connection and runs nothing between them, and is safe for concurrent use.
type Viewer struct {
	pipeline           live.Pipeline
	freshFor, patience time.Duration

	looking    singleflight.Group // its one call at a time has the fields below
	last       *View
	freshUntil time.Time
}

// New returns a Viewer of a pipeline's bundled broker.
func New(p live.Pipeline) *Viewer {
	return &Viewer{pipeline: p, freshFor: freshFor, patience: patience}
}

// View returns what can be learned within a few seconds, or nil while no broker is open. Callers share the work and
// its result; one whose ctx ends first gets a view that says only that.
func (v *Viewer) View(ctx context.Context) *View {
	addr := v.pipeline.Snapshot().Broker
	if addr == "" {
		return nil
	}
	select {
	case result := <-v.looking.DoChan("", func() (any, error) {
		if !time.Now().Before(v.freshUntil) {
			v.last = v.look(addr)
			v.freshUntil = time.Now().Add(v.freshFor)
		}
		return v.last, nil
	}):
		return result.Val.(*View)
	case <-ctx.Done():
		return blank(context.Cause(ctx))
	}
}

func blank(why error) *View {
	return &View{Time: time.Now(), Controller: Unknown, Problems: []string{"cannot ask this agent's broker: " + why.Error()}}
}

// look takes the layout from the agent's own broker, and then asks all members at once, so that a silent one costs
// only what it alone knows.
func (v *Viewer) look(addr string) *View {
	ctx, cancel := context.WithTimeoutCause(context.Background(), v.patience, fmt.Errorf("no answer in %v", v.patience))
	defer cancel()
	var view *View
	err := v.ask(ctx, addr, func(conn *kafkaclient.Conn) error {
		outline, err := cluster.Glance(ctx, conn)
		view = fromOutline(outline)
		return err
	})
	if err != nil {
		return blank(err)
	}
	answers := make([]answer, len(view.Brokers))
	var asking sync.WaitGroup
	for i, b := range view.Brokers {
		if b.Up {
			asking.Go(func() {
				a := &answers[i]
				a.err = v.ask(ctx, b.Address, func(conn *kafkaclient.Conn) error { return a.gather(ctx, conn, b.ID, view.Topics) })
			})
		}
	}
	asking.Wait()
	for i := range answers {
		view.add(&view.Brokers[i], &answers[i])
	}
	view.settleGroups()
	return view
}

func (v *Viewer) ask(ctx context.Context, addr string, talk func(*kafkaclient.Conn) error) error {
	conn, err := kafkacli.Bundled(v.pipeline.DialBroker).Dial(ctx, addr)
	if err == nil {
		defer conn.Close()
		err = talk(conn)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func fromOutline(outline cluster.Outline) *View {
	view := &View{Time: time.Now(), ClusterID: outline.ID, Controller: outline.Controller}
	if view.Controller == Unknown {
		view.Problems = append(view.Problems, "this broker knows of no controller, so leaders and ISRs may be out of date")
	}
	for _, m := range outline.Members {
		view.Brokers = append(view.Brokers, Broker{ID: m.ID, Address: m.Address, Rack: m.Rack, Up: m.Up})
	}
	for _, p := range outline.Partitions {
		if p.Partition == 0 {
			view.Topics = append(view.Topics, Topic{Name: p.Topic, Internal: p.Internal})
		}
		topic := &view.Topics[len(view.Topics)-1]
		topic.Partitions = append(topic.Partitions, Partition{
			Number: p.Partition, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR,
			UnderReplicated: p.UnderReplicated, BelowMinimum: p.BelowMinimum,
			Start: Unknown, End: Unknown, Sizes: map[int32]int64{},
		})
	}
	return view
}

// add takes in as much as a member has told.
func (v *View) add(b *Broker, a *answer) {
	if b.Answered = b.Up && a.err == nil; !b.Up {
		v.Problems = append(v.Problems, fmt.Sprintf("broker %d is down", b.ID))
	} else if a.err != nil {
		v.Problems = append(v.Problems, fmt.Sprintf("broker %d: %v", b.ID, a.err))
	}
	b.Dirs, v.Groups = a.dirs, append(v.Groups, a.groups...)
	each := func(found []figure, set func(*Partition, int64)) {
		for _, f := range found {
			if p := v.Partition(f.topic, f.number); p != nil {
				set(p, f.value)
			}
		}
	}
	each(a.sizes, func(p *Partition, bytes int64) { p.Sizes[b.ID] = bytes })
	each(a.starts, func(p *Partition, offset int64) { p.Start = offset })
	each(a.ends, func(p *Partition, offset int64) { p.End = offset })
}

// settleGroups works out the lags. A group that is changing its coordinator may have been told of twice.
func (v *View) settleGroups() {
	slices.SortStableFunc(v.Groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	v.Groups = slices.CompactFunc(v.Groups, func(a, b Group) bool { return a.Name == b.Name })
	for _, g := range v.Groups {
		for i := range g.Offsets {
			o := &g.Offsets[i]
			if p := v.Partition(o.Topic, o.Partition); p != nil {
				o.End = p.End
			}
			if o.End != Unknown && o.Committed != Unknown && !g.SinkState {
				o.Lag = max(o.End-o.Committed, 0) // the end may have been read before the commit
			}
		}
	}
}
