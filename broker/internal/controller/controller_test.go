package controller

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newConfig(t *testing.T) Config {
	return Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
}

func tryOpen(config Config) (c *Controller, err error) {
	if config.Node, err = peer.New(peer.Config{ID: 1, Protocols: Protocols}); err != nil {
		return nil, err
	}
	return Open(config)
}

func open(t *testing.T, config Config) (*Controller, *metadata.Image) {
	t.Helper()
	c, err := tryOpen(config)
	must(t, err)
	must(t, c.Join(t.Context(), metadata.RegisterBroker{Broker: metadata.Broker{ID: 1}}, func() {}))
	return c, c.Image()
}

func TestMetadataOutlivesTheCuttingOfTheLog(t *testing.T) {
	const proposers, each = 50, 30 // together more than the log keeps behind a snapshot
	config := newConfig(t)
	c, before := open(t, config)
	var group sync.WaitGroup
	for range proposers {
		group.Go(func() {
			for range each {
				if _, err := c.Propose(t.Context(), metadata.Command{ReserveProducerIDs: &metadata.ReserveProducerIDs{Count: 1}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	must(t, c.Close())

	c, after := open(t, config)
	first, err := c.stores.log.FirstIndex()
	must(t, err)
	if first == 1 || after.NextProducerID != proposers*each || after.ClusterID != before.ClusterID || after.Brokers[1].Epoch <= before.Brokers[1].Epoch {
		t.Errorf("the log begins at %d, and the image went from %+v to %+v", first, before, after)
	}
	must(t, c.Close())

	must(t, os.Truncate(filepath.Join(config.Dir, snapshotFile), 20))
	if _, err := tryOpen(config); err == nil || !strings.Contains(err.Error(), "no snapshot covers") {
		t.Errorf("with the snapshot damaged and the log cut, Open returned %v", err)
	}
}

func TestProducerIDsAreNeverIssuedTwice(t *testing.T) {
	config, last := newConfig(t), int64(-1)
	for range 2 {
		c, _ := open(t, config)
		for range producerIDBlock + 1 {
			id, err := c.NewProducerID()
			if err != nil || id <= last {
				t.Fatalf("id %d after %d: %v", id, last, err)
			}
			last = id
		}
		must(t, c.halt()) // without a snapshot
	}
}

func TestANewerCommandStopsTheMetadataAndTheNextStart(t *testing.T) {
	config := newConfig(t)
	c, _ := open(t, config)
	must(t, c.group.Load().Apply(envelope.Format{Magic: commandFormat.Magic, Version: commandFormat.Version + 1}.Wrap(nil), 0).Error())
	if _, err := c.NewProducerID(); err == nil {
		t.Error("a later command was applied")
	}
	must(t, c.Close())
	if _, err := tryOpen(config); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("Open returned %v", err)
	}
}

// The log that a new member copies begins with the founder as the only voter.
func TestAMemberThatHasCopiedPartOfTheLogDoesNotElectItself(t *testing.T) {
	config := newConfig(t)
	c, _ := open(t, config)
	must(t, c.stores.log.SetUint64([]byte(admittedKey), 100))
	must(t, c.halt())

	c, err := tryOpen(config)
	must(t, err)
	ctx, giveUp := context.WithCancel(t.Context())
	if err := c.Join(ctx, metadata.RegisterBroker{Broker: metadata.Broker{ID: 1}}, giveUp); !errors.Is(err, context.Canceled) {
		t.Errorf("Join returned %v", err)
	}
	if timeout := c.group.Load().ReloadableConfig().HeartbeatTimeout; timeout != forever {
		t.Errorf("Raft would stand for election after %v", timeout)
	}
	must(t, c.Close())
}

func TestAnInterruptedBootstrapIsDoneAgain(t *testing.T) {
	config := newConfig(t)
	must(t, os.WriteFile(filepath.Join(config.Dir, "."+logFile), []byte("half a database"), 0o600))
	c, _ := open(t, config)
	if state := c.group.Load().State(); state != raft.Leader {
		t.Errorf("the controller is a %v", state)
	}
	must(t, c.Close())
}
