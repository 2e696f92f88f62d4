//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/powercut"
)

const (
	cutRounds = 12
	// stalledFor bounds how long a program lives on a stalled disk, free to promise what it should not.
	stalledFor = 30 * time.Millisecond
)

// logFile matches the files that hold a segment log's entries.
var logFile = regexp.MustCompile(`/\d{20}$`)

// power ends the runs on one disk.
type power struct {
	*powercut.Disk
	t      *testing.T
	random *rand.Rand

	strict, lenient, kills int
}

func newPower(t *testing.T, random *rand.Rand, dir string) *power {
	return &power{Disk: powercut.Watch(t, dir), t: t, random: random}
}

// fail ends a run with a cut of either kind. Now and then it only kills, so that the next cut shows
// whether recovery took unsynced data for durable. The first failure is always a strict cut.
func (p *power) fail(agent *agenttest.Agent) {
	expectRunning(p.t, agent)
	switch choice := p.random.IntN(5); {
	case choice < 2 || p.strict == 0:
		p.strict++
		p.Cut(agent)
	case choice < 4:
		p.lenient++
		p.CutLeniently(agent, p.random)
	default:
		p.kills++
		p.Kill(agent)
	}
}

// failDuringRecovery stalls the disk at one of the first fsyncs of a run.
func (p *power) failDuringRecovery(start func() *agenttest.Agent) {
	stalled := p.StallAfter(p.random.IntN(16))
	agent := start()
	select {
	case <-stalled:
	case <-time.After(5 * startup): // it needed fewer, and fails at rest
	}
	p.fail(agent)
}

func (p *power) String() string {
	return fmt.Sprintf("%d strict cuts, %d lenient cuts, %d kills", p.strict, p.lenient, p.kills)
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
