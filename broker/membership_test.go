package broker_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
)

// expectExpulsion takes a refusal from Start, or later.
func expectExpulsion(t *testing.T, config broker.Config, want string) {
	t.Helper()
	b, err := broker.Start(config)
	if err == nil {
		defer b.Close()
		err = awaitFailure(t, b)
	}
	if !strings.Contains(err.Error(), want) {
		t.Fatalf("the broker failed with %q, want %q", err, want)
	}
}

func awaitFailure(t *testing.T, b *broker.Broker) error {
	t.Helper()
	select {
	case err := <-b.Failed():
		return err
	case <-time.After(patience):
		t.Fatal("the broker is still running")
		return nil
	}
}

// usedAlone gives a member's data directory a cluster of its own, with one record.
func usedAlone(t *testing.T, config broker.Config) {
	config.Members = nil
	r := startWith(t, config)
	r.create("own")
	r.produce("own", batch("a"))
	must(t, r.broker.Close())
}

func TestABrokerWithAnotherClustersDataRefusesToStart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(3)
	stranger := c.configs[3]
	stranger.DataDir = t.TempDir()
	usedAlone(t, stranger)
	expectRefusal(t, stranger, "two clusters cannot be merged")

	c.stop(1, 2)
	early := launch(t, stranger)
	c.running[1], c.running[2] = launch(t, c.configs[1]), launch(t, c.configs[2])
	equal(t, "one that started first stops", strings.Contains(awaitFailure(t, early.broker).Error(), "belongs to cluster"), true)
	c.start(1, 2)
	must(t, early.broker.Close())
	stranger.Members = nil
	startWith(t, stranger).expectLog("own", "0:a")
}

func TestABrokerWithARepeatedIDRefusesToStart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	for id, original := range c.running {
		twin := original.config
		twin.Listen, twin.DataDir = freeAddr(t), t.TempDir()
		expectRefusal(t, twin, "that no other has that id")
		twin.Members = maps.Clone(twin.Members)
		twin.Members[id] = freeAddr(t)
		expectRefusal(t, twin, "give this one an id of its own")
		twin.DataDir = original.crashImage().DataDir
		expectRefusal(t, twin, "give this one an id of its own")
	}
	c.await("t", 1, all...).produce("t", batch("a"))
}

func TestADataDirectoryThatWasReplacedCannotReturn(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(3)
	old, replacement := c.configs[3], c.configs[3]
	replacement.DataDir = t.TempDir()
	c.configs[3] = replacement
	c.start(3)
	equal(t, "the warning", c.running[3].log.has("if a volume is not mounted"), true)
	killed := c.running[2].crashImage() // it knows of the replacement only from its log
	c.stop(3, 1, 2)
	c.running[2] = launch(t, killed)
	expectExpulsion(t, old, "is registered with data directory")
}

func TestADataDirectoryFromABackupIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(3)
	backup := c.configs[3]
	backup.DataDir = t.TempDir()
	must(t, os.CopyFS(backup.DataDir, os.DirFS(c.configs[3].DataDir)))
	c.start(3)
	c.createOn("t", all)
	c.stop(1, 2, 3)
	c.running[1] = launch(t, c.configs[1])
	expectExpulsion(t, backup, "is older than its last start")
}

func TestAnOldCopyWithoutItsMetadataIsNotElected(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", []int32{3, 2}, "min.insync.replicas=2")
	c.createOn("solo", []int32{3})
	c.running[3].produce("solo", batch("only"))
	backup := c.running[3].crashImage()
	c.running[3].produce("t", batch("later"))
	c.stop(2, 3)
	must(t, os.RemoveAll(files(t, backup, "controller")[0]))
	c.configs[3] = backup
	c.start(2, 3)
	c.await("t", 2, 2, 3).awaitLog("t", 1, "0:later")
	c.await("solo", 3, 3).awaitLog("solo", 1, "0:only")
}

func TestAMemberMovesToAnotherAddressWhileTheOthersRun(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", []int32{2, 1, 3})
	c.stop(2)
	moved := c.configs[2]
	moved.Members, moved.Secret = maps.Clone(moved.Members), moved.Secret+"\n"
	moved.Listen, moved.Members[2] = freeAddr(t), freeAddr(t)
	c.configs[2] = moved
	c.start(2)
	expectCode(t, "the election", c.await("t", 1, all...).elect("t", 0), nil)
	c.await("t", 2, all...).produce("t", batch("a"))
}

func TestAMemberThatTheMajorityNeedsIsNotRemoved(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(3)
	remove := func(id int32) int16 {
		return c.any().ask(&kmsg.UnregisterBrokerRequest{BrokerID: id}).(*kmsg.UnregisterBrokerResponse).ErrorCode
	}
	expectCode(t, "removing one that is up", remove(2), kerr.InvalidRequest)
	expectCode(t, "removing the one that is down", remove(3), nil)
}

func TestAWipedMemberThatListsOnlyItselfStopsWhenItsClusterCalls(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(1)
	config := c.configs[1]
	config.DataDir, config.Members = t.TempDir(), map[int32]string{1: config.Members[1]}
	expectExpulsion(t, config, "belongs to cluster")
}

func TestAWipedFirstMemberFoundsNoRivalCluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	c.running[1].produce("t", batch("a"))
	c.stop(1, 2, 3)
	must(t, os.RemoveAll(c.configs[1].DataDir))
	must(t, os.RemoveAll(c.configs[2].DataDir))
	c.running[1], c.running[2] = launch(t, c.configs[1]), launch(t, c.configs[2])
	eventually(t, "the reason", func() bool { return c.running[1].log.has("a new cluster forms when all of its members are up") })
	waiting := dial(t, c.running[1].broker.Addr())
	waiting.send(&kmsg.MetadataRequest{Version: 12})
	_, err := waiting.Read(make([]byte, 1))
	equal(t, "a client is reset, on which it tries again", errors.Is(err, syscall.ECONNRESET), true)
	equal(t, "the Raft logs made", len(files(t, c.configs[1], "controller/*")), 0)
}

func TestASoleSurvivorTakesOverOnlyOnTheOperatorsWord(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	c.running[1].produce("t", batch("a"))
	issued, survivor := c.running[1].newProducerID(), c.running[3].crashImage()
	consent := filepath.Join(survivor.DataDir, "controller", "sole-survivor")
	must(t, os.WriteFile(consent, nil, 0o600))
	c.stop(3)
	expectRefusal(t, survivor, "no other member has metadata, but broker 1 has")

	c.stop(1, 2)
	c.configs[3] = survivor
	c.start(3)
	expectRefusal(t, c.configs[2], "has taken the cluster over")
	must(t, errors.Join(os.RemoveAll(c.configs[1].DataDir), os.RemoveAll(files(t, c.configs[2], "controller")[0])))
	c.start(all...)
	c.await("t", 3, all...).awaitLog("t", 1, "0:a")
	equal(t, "a producer id is new", c.any().newProducerID() > issued, true)
	equal(t, "the word is used up", len(files(t, survivor, "controller/sole*")), 0)
}

func TestABrokerWithAnotherSecretIsKeptOut(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.stop(3)
	config := c.configs[3]
	config.Secret = "another secret altogether"
	outsider := launch(t, config)
	eventually(t, "the reason", func() bool { return outsider.log.has("its cluster secret is not this broker's") })
	equal(t, "the brokers that are up", len(c.any().metadata().Brokers), 2)

	client := dial(t, c.configs[1].Members[1])
	client.send(&kmsg.MetadataRequest{Version: 12})
	client.expectClosed()
}

func TestASingleBrokerGrowsIntoAClusterAndShrinksBack(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 3)
	usedAlone(t, c.configs[2])
	c.start(2)
	expectCode(t, "a topic on demand before the others join", c.running[2].describe("t", true).ErrorCode, kerr.LeaderNotAvailable)
	c.start(all...)
	expectCode(t, "the move", c.any().move("own", 3, 1, 2), nil)
	c.await("own", 2, all...).produce("own", batch("b"))

	alone := c.configs[3]
	alone.Members = nil
	c.stop(3)
	expectRefusal(t, alone, "give this one its cluster block back")
	c.start(3)

	remove := func(id int32) int16 {
		return c.running[3].ask(&kmsg.UnregisterBrokerRequest{BrokerID: id}).(*kmsg.UnregisterBrokerResponse).ErrorCode
	}
	expectCode(t, "removing a replica", remove(2), kerr.InvalidRequest)
	expectCode(t, "draining", c.any().move("own", 3), nil)
	c.await("own", 3, 3)
	for _, id := range []int32{1, 2} {
		expectCode(t, "the removal", remove(id), nil)
		equal(t, "it stops", strings.Contains(awaitFailure(t, c.running[id].broker).Error(), "has been removed"), true)
		c.stop(id)
		expectExpulsion(t, c.configs[id], "was removed from the cluster")
	}
	c.stop(3)
	startWith(t, alone).expectLog("own", "0:a 1:b")
}

func TestANewMemberGetsTheMetadataFromASnapshot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	c.createOn("t", []int32{1, 2})
	c.running[1].produce("t", batch("a"))
	var changes sync.WaitGroup
	for range 20 { // together more commands than Raft keeps behind a snapshot
		conn := dial(t, c.running[c.any().metadata().ControllerID].broker.Addr())
		changes.Go(func() {
			for range 55 {
				conn.move("t", 1, 2)
			}
		})
	}
	changes.Wait()
	c.stop(1, 2)
	c.start(1, 2)

	config := newConfig(t)
	config.ID, config.Listen, config.Secret, config.Members = 3, freeAddr(t), c.configs[1].Secret, maps.Clone(c.configs[1].Members)
	config.Members[3] = freeAddr(t)
	c.configs[3] = config
	c.start(3)
	equal(t, "the snapshots that it was sent", len(files(t, config, "controller/snapshot")), 1)
	expectCode(t, "the move", c.any().move("t", 3), nil)
	c.await("t", 3, 3).awaitLog("t", 1, "0:a")
	c.stop(3)
	c.start(3)
	c.await("t", 3, 3).awaitLog("t", 1, "0:a")
}
