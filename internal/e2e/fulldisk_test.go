//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const noSpace = "no space left on device"

// onSmallDisk runs body, which must be the whole of a top-level test, with a disk of smallDiskBytes.
func onSmallDisk(t *testing.T, body func(*faultrig.SmallDisk)) {
	if refusal := faultrig.InNamespace(t, func() { body(faultrig.MountSmallDisk(t, smallDiskBytes)) }); refusal != nil {
		t.Skip(refusal)
	}
}

func TestWALLargerThanItsDiskPausesSourcesAndThenDrains(t *testing.T) {
	onSmallDisk(t, func(disk *faultrig.SmallDisk) {
		b := newBroker(t)
		s, agent := fillWithWAL(t, disk, b)
		disk.FillLeaving(0)
		b.start()
		s.finishWith(agent).expectAllOnce(t) // with no more room than the WAL frees
		s.expectDrained()
	})
}

func TestWALDrainsAfterARestartWithNoFreeSpace(t *testing.T) {
	onSmallDisk(t, func(disk *faultrig.SmallDisk) {
		b := newBroker(t)
		s, agent := fillWithWAL(t, disk, b)
		agent.Kill()
		disk.FillLeaving(0)
		held := s.verifyWAL()
		if held*s.width < smallDiskBytes/2 {
			t.Fatalf("the WAL holds only %d lines", held)
		}
		agent = s.start()
		awaitLog(t, agent, noSpace)

		b.start()
		topic := s.follow()
		await(t, agent, "the WAL to drain, while another program takes what it frees", func() bool {
			disk.FillLeaving(0)
			return topic.highest() >= held
		})
		disk.Release()
		s.finishWith(agent).expectAll(t)
		s.expectDrained()
	})
}

// fillWithWAL returns a running shipper whose broker is down, and whose WAL has filled the disk.
func fillWithWAL(t *testing.T, disk *faultrig.SmallDisk, b *broker) (*shipper, *agenttest.Agent) {
	s := newShipper(t, b.addr)
	s.dataDir, s.maxSize, s.width = filepath.Join(disk.Dir, "data"), "1GiB", 1000
	s.minFreeSpace = "0B"
	lastFile := s.dropBytes(2 * smallDiskBytes)
	agent := s.start()
	awaitLog(s.t, agent, "max_size is more than the disk has room for")
	awaitLog(s.t, agent, noSpace)
	if !exists(lastFile) {
		s.t.Fatal("the source has let go of more than the disk can hold")
	}
	return s, agent
}

// The WAL must leave the broker room to store, or neither could ever free any.
func TestWALAndBrokerThatShareASmallDiskKeepMoving(t *testing.T) {
	onSmallDisk(t, func(disk *faultrig.SmallDisk) {
		dir := t.TempDir()
		pipeline := agenttest.WritePipeline(t, dir, `
			broker {
			  listen = "127.0.0.1:0"
			  config = { "log.retention.bytes" = 1, "log.segment.bytes" = 262144, "log.retention.check.interval.ms" = 200 }
			}
			source "spooldir" "inbox" {
			  dir      = "inbox"
			  settle   = "0s"
			  channels = [channel.buffer]
			}
			channel "wal" "buffer" {}
			sink "kafka" "out" {
			  channel    = channel.buffer
			  topic      = "logs"
			  batch_size = "128KiB"
			  rate_limit = "`+fmt.Sprint(smallDiskBytes/2)+`"
			}`)
		const lines = 2 * smallDiskBytes / 1000
		must(t, os.Mkdir(filepath.Join(dir, "inbox"), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, "inbox", "a.log"), bytes.Repeat(fmt.Appendf(nil, "%999d\n", 0), lines), 0o600))
		agent := agenttest.Start(t, pipeline, "--once", "--data-dir", filepath.Join(disk.Dir, "data"))
		if status := agent.Wait(); status != 0 {
			t.Fatalf("status %d", status)
		}
		for _, want := range []string{"the channel's min_free_space is", fmt.Sprint("delivered_events=", lines)} {
			if !strings.Contains(agent.Stderr(), want) {
				t.Errorf("the log lacks %q", want)
			}
		}
	})
}

func (s *shipper) expectDrained() {
	s.t.Helper()
	if left := s.verifyWAL(); left > 0 {
		s.t.Errorf("the WAL still holds %d undelivered lines", left)
	}
}

func TestBrokerBelowMinFreeSpaceHoldsProducesAndServesReads(t *testing.T) {
	onSmallDisk(t, func(disk *faultrig.SmallDisk) { starveBroker(t, disk, "2MiB", 1<<20, "below min_free_space") })
}

func TestBrokerWithoutAFloorOutlivesAFullDisk(t *testing.T) {
	onSmallDisk(t, func(disk *faultrig.SmallDisk) { starveBroker(t, disk, "0B", 0, noSpace) })
}

// starveBroker leaves a broker so many free bytes for a while, with a restart in between.
func starveBroker(t *testing.T, disk *faultrig.SmallDisk, minFreeSpace string, freeBytes int64, complaint string) {
	b := newBroker(t)
	b.dataDir, b.minFreeSpace = filepath.Join(disk.Dir, "data"), minFreeSpace
	server, s := b.start(), newShipper(t, b.addr)
	s.channel = "memory" // so that a file stays until the broker has taken its lines
	agent := s.start()
	s.awaitFinished(agent, s.drop(1000))
	stored := s.written

	disk.FillLeaving(freeBytes)
	heldFile := s.drop(1000)
	expectHeld := func() {
		awaitLog(t, server, complaint)
		awaitLog(t, agent, "failing, will retry")
		if highest := s.follow().highest(); highest != stored || !exists(heldFile) {
			t.Fatalf("a consumer reads %d lines, want %d; the held file is there: %t", highest, stored, exists(heldFile))
		}
	}
	expectHeld()
	server.Kill()
	server = b.start()
	expectHeld()

	disk.Release()
	s.finishWith(agent).expectAllOnce(t)
}
