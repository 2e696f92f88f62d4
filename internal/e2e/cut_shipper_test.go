//go:build linux

package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/powercut"
)

func TestPowerCutsLoseNoLineThatOnlyTheWALHolds(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		b := newBroker(t)
		s := newShipper(t, b.addr)
		s.width, s.maxSize = 1500, "32MiB" // so that the log fills several files
		s.spareSource()
		s.cutOften(newPower(t, random, s.dataDir), cutRounds)
		if held := s.verifyWAL(); held == 0 {
			t.Error("the WAL holds nothing")
		}
		b.start()
		s.finish().expectAll(t)
	})
}

func TestPowerCutsOfADeliveringShipperLoseNoLine(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*shipper){
		"wal, with the source spared":  func(s *shipper) { s.whenDone = "rename"; s.spareSource() },
		"wal, with the source's state": func(*shipper) {},
		"memory":                       func(s *shipper) { s.channel = "memory" },
		"all in one":                   func(s *shipper) { s.bundled, s.gbk = true, true },
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, random *rand.Rand) {
				b := newBroker(t)
				s := newShipper(t, b.addr)
				s.maxSize = "512KiB" // so that files are started and deleted all the time
				s.throttle()
				if prepare(s); !s.bundled {
					b.start()
				}
				s.cutOften(newPower(t, random, s.dataDir), cutRounds)
				s.finish().expectAll(t)
			})
		})
	}
}

// This shows that the two tests above can fail.
func TestWALWithoutItsFsyncsLosesLinesToAPowerCut(t *testing.T) {
	t.Parallel()
	for name, brokerUp := range map[string]bool{"broker down": false, "broker up": true} {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t)
			if brokerUp {
				b.start()
			}
			s := newShipper(t, b.addr)
			s.rateLimit, s.batchSize = "1KiB", "1KiB"
			s.spareSource()
			p := newPower(t, faultrig.Seeded(t), s.dataDir)
			p.Ignore(logFile)
			s.drop(1000)
			s.cutOften(p, 1)
			if !brokerUp {
				b.start()
			}
			v := s.finish()
			if t.Log(v); len(v.lost) == 0 {
				t.Error("the checker saw no loss")
			}
		})
	}
}

// The first run creates every folder and file, and takes lines all the way to the broker's log.
func TestPowerCutAtAnyFsyncOfTheFirstRunLosesNoLine(t *testing.T) {
	t.Parallel()
	random := faultrig.Seeded(t)
	cuts := 0
	for fsyncs, over := random.IntN(stride), false; !over; fsyncs += stride {
		over = !cutFirstRun(t, fsyncs, (*powercut.Disk).Cut)
		cutFirstRun(t, fsyncs, func(d *powercut.Disk, p powercut.Process) { d.CutLeniently(p, random) })
		if cuts += 2; t.Failed() {
			t.Fatalf("that was a cut after %d fsyncs", fsyncs)
		}
	}
	t.Logf("%d cuts", cuts)
}

// cutFirstRun reports whether the run needed more than so many fsyncs.
func cutFirstRun(t *testing.T, fsyncs int, cut func(*powercut.Disk, powercut.Process)) bool {
	s := newShipper(t, agenttest.FreeAddr(t))
	s.bundled = true
	s.drop(10)
	disk := powercut.Watch(t, s.dataDir)
	stalled := disk.StallAfter(fsyncs)
	agent := s.startOn(disk, "--once")
	agenttest.WaitFor(t, "a stall, or the end of the run", func() bool { return closed(stalled) || agent.Exited() })
	if !closed(stalled) && agent.Wait() != 0 {
		t.Fatal("the first run failed")
	}
	cut(disk, agent)
	s.finish().expectAllBut(t)
	return closed(stalled)
}

// spareSource moves the source's cursor off the disk that is cut, where the inbox is too. That is
// the worst case for a channel: all that the source has let go stays gone.
func (s *shipper) spareSource() {
	must(s.t, os.Symlink(s.t.TempDir(), filepath.Join(s.dataDir, "sources")))
}

// cutOften fails each run while files arrive, and then a third of the recoveries too.
func (s *shipper) cutOften(p *power, rounds int) {
	start := func() *agenttest.Agent { return s.startOn(p.Disk) }
	for round := range rounds {
		agent := start()
		s.awaitFinished(agent, s.drop(10))
		s.trickle(p.random, p.random.IntN(30))
		stalled := p.StallAfter(p.random.IntN(10))
		for files := 0; files < 20 && !closed(stalled); files++ {
			s.trickle(p.random, 1)
		}
		s.trickle(p.random, p.random.IntN(int(stalledFor/arrivalGap)))
		p.fail(agent)
		if round%3 == 2 {
			p.failDuringRecovery(start)
		}
	}
	s.t.Log(p)
}
