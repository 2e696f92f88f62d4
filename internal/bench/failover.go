package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// maxFaultDelay spreads the signals over the phases of the cluster's heartbeats.
const maxFaultDelay = 500 * time.Millisecond

// A fault is one way to lose a broker, and the longest pause in writes that it may cause.
type fault struct {
	name   string
	signal syscall.Signal
	limit  time.Duration
}

var faults = []fault{
	{"kill -9", syscall.SIGKILL, 3 * time.Second},
	{"silence (SIGSTOP)", syscall.SIGSTOP, 10 * time.Second},
	{"SIGTERM", syscall.SIGTERM, 500 * time.Millisecond},
}

func (f fault) orderly() bool { return f.signal == syscall.SIGTERM }

// An outage holds one fault's pauses in seconds, one for each try.
type outage struct {
	fault
	onController, onOther series
	onReturn              series // while the victim rejoined and took its partitions back
	failedWrites          int
}

// A drill inflicts faults on a cluster that a probe writes to.
type drill struct {
	*cluster
	probe  *probe
	random *rand.Rand
}

// benchFailover measures for how long writes pause when a broker that leads partitions is lost.
func benchFailover(ctx context.Context, r *rig, out *report) error {
	return r.withCluster(ctx, clusterConfig{}, func(c *cluster) error {
		p, err := startProbe(ctx, c)
		if err != nil {
			return err
		}
		defer p.close()
		outages, err := drill{c, p, rand.New(rand.NewPCG(1, 2))}.run(ctx, r.tries)
		if err != nil {
			return err
		}
		records, err := p.verify(ctx, c.members[0].clientPort.Addr)
		if err != nil {
			return err
		}
		reportFailover(out, outages, r.tries, records)
		return nil
	})
}

func (d drill) run(ctx context.Context, tries int) ([]outage, error) {
	outages := make([]outage, len(faults))
	for i, f := range faults {
		o := &outages[i]
		o.fault = f
		failedBefore := d.probe.failures()
		for try := 1; try <= tries; try++ {
			if err := d.try(ctx, o, try%2 == 1); err != nil {
				return nil, fmt.Errorf("%s, try %d: %w", f.name, try, err)
			}
		}
		o.failedWrites = d.probe.failures() - failedBefore
	}
	return outages, nil
}

// try loses a broker and brings it back, and adds the pauses to the outage.
func (d drill) try(ctx context.Context, o *outage, onController bool) error {
	victim, err := d.chooseVictim(ctx, onController)
	if err != nil {
		return err
	}
	pause, err := d.lose(ctx, victim, o.fault)
	if err != nil {
		return err
	}
	returnPause, err := d.bringBack(ctx, victim)
	if err != nil {
		return err
	}
	role, pauses := "not the controller", &o.onOther
	if onController {
		role, pauses = "the controller", &o.onController
	}
	*pauses, o.onReturn = append(*pauses, pause.Seconds()), append(o.onReturn, returnPause.Seconds())
	log.Printf("%s of broker %d, %s: %.3f s; on its return, %.3f s", o.name, victim.id, role, pause.Seconds(), returnPause.Seconds())
	logs, err := d.newLogs()
	if pause > o.limit {
		log.Printf("that is too long; the brokers logged:\n%s", logs)
	}
	return err
}

// chooseVictim returns a broker that leads partitions, once writes flow and all is in sync.
func (d drill) chooseVictim(ctx context.Context, onController bool) (*member, error) {
	if err := d.probe.awaitWrites(ctx); err != nil {
		return nil, err
	}
	if err := sleep(ctx, time.Duration(d.random.Int64N(int64(maxFaultDelay)))); err != nil {
		return nil, err
	}
	v, err := d.awaitSettled(ctx)
	if err != nil {
		return nil, err
	}
	if onController {
		return d.members[v.controller-1], nil
	}
	return pick(d.random, d.except(v.controller)), nil
}

// lose returns the longest pause from the signal until the others have taken over and acknowledged
// a write on every partition. The victim's process has ended by then.
func (d drill) lose(ctx context.Context, victim *member, f fault) (time.Duration, error) {
	defer victim.Kill()
	signalled := time.Now()
	victim.Signal(f.signal)
	if f.orderly() {
		if err := victim.Succeed(clusterPatience); err != nil {
			return 0, err
		}
	}
	tookOver := func(v view) bool { return v.ledWithout(victim.id) }
	if _, err := awaitView(ctx, "new leaders", d.except(victim.id), tookOver); err != nil {
		return 0, err
	}
	err := d.probe.awaitWrites(ctx)
	return d.probe.longestPause(signalled), err
}

// bringBack returns the longest pause from the victim's start until it leads and is written to again.
func (d drill) bringBack(ctx context.Context, victim *member) (time.Duration, error) {
	started := time.Now()
	if err := victim.start(d.agent); err != nil {
		return 0, err
	}
	if err := d.restoreLeaders(ctx); err != nil {
		return 0, err
	}
	err := d.probe.awaitWrites(ctx)
	return d.probe.longestPause(started), err
}

func reportFailover(out *report, outages []outage, tries, records int) {
	var rows [][]string
	var targets []target
	for _, o := range outages {
		all := slices.Concat(o.onController, o.onOther)
		rows = append(rows, []string{
			o.name, worstAndMedian(all), worstAndMedian(o.onController), worstAndMedian(o.onOther),
			worstAndMedian(o.onReturn), grouped(float64(o.failedWrites)),
		})
		targets = append(targets, atMost(o.name+": longest pause, s", slices.Max(all), o.limit.Seconds()))
		if o.orderly() {
			targets = append(targets, atMost(o.name+": failed produces", float64(o.failedWrites), 0))
		}
	}
	out.paragraph("## Failover")
	out.paragraph("%d brokers with default settings, and %d partitions of %d copies. %s",
		clusterSize, clusterPartitions, clusterSize, describeProbe())
	out.paragraph("The longest time, in seconds, that any partition went without an acknowledged write: the worst of %d tries, "+
		"and the median. At the end the topic held %s records: every acknowledged one, once and in order.", tries, grouped(float64(records)))
	out.table([]string{"fault", "all tries", "on the controller", "on another broker", "on the broker's return", "failed produces"}, rows...)
	out.targets(targets...)
}

func worstAndMedian(s series) string {
	return fmt.Sprintf("%s (%s)", hundredths(slices.Max(s)), hundredths(s.median()))
}
