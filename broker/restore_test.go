package broker_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace/millrace/broker"
)

// backUpMetadata needs the broker to have stopped, and so does the function that it returns.
func backUpMetadata(t *testing.T, config broker.Config) (restore func()) {
	live, backup := filepath.Join(config.DataDir, "controller"), t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(live)))
	return func() { must(t, errors.Join(os.RemoveAll(live), os.CopyFS(live, os.DirFS(backup)))) }
}

func takeOver(t *testing.T, config broker.Config) *rig {
	must(t, os.WriteFile(filepath.Join(config.DataDir, "controller", "sole-survivor"), nil, 0o600))
	return startWith(t, config)
}

func TestANewProducerIsNotTakenForAnOldOneAfterTheMetadataIsRestored(t *testing.T) {
	for name, restart := range map[string]func(*testing.T, broker.Config) *rig{
		"a start":     func(t *testing.T, config broker.Config) *rig { return startWith(t, config) },
		"a take-over": takeOver,
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.create("t")
			r.newProducerID()
			must(t, r.broker.Close())
			restore := backUpMetadata(t, r.config)
			for _, value := range []string{"a", "b"} {
				restore()
				r = restart(t, r.config)
				r.produce("t", batch(value).From(r.newProducerID(), 0, 0))
				must(t, r.broker.Close())
			}
			startWith(t, r.config).expectLog("t", "0:a 1:b")
		})
	}
}

func TestATakeOverLeadsInALaterEpochThanTheLogHas(t *testing.T) {
	r := start(t)
	r.create("t")
	must(t, r.broker.Close())
	restore := backUpMetadata(t, r.config)
	for range 3 {
		r = r.restart()
	}
	r.produce("t", batch("a"))
	written := r.describe("t", false).Partitions[0].LeaderEpoch
	must(t, r.broker.Close())

	restore()
	r = startWith(t, r.config)
	eventually(t, "the advice to take over", func() bool { return r.log.has("the metadata is older than the log") })
	must(t, r.broker.Close())
	r = takeOver(t, r.config)
	if now := r.describe("t", false).Partitions[0].LeaderEpoch; now <= written {
		t.Errorf("the leader epoch is %d, and the log has a batch of epoch %d", now, written)
	}
	r.produce("t", batch("b"))
	r.expectLog("t", "0:a 1:b")
}

func TestASecondTakeOverFromOneBackupLeadsInALaterEpochThanTheFirst(t *testing.T) {
	r := start(t)
	r.create("t")
	must(t, r.broker.Close())
	restore := backUpMetadata(t, r.config)
	epochOfTakeOver := func() int32 {
		restore()
		r = takeOver(t, r.config)
		defer func() { must(t, r.broker.Close()) }()
		return r.describe("t", false).Partitions[0].LeaderEpoch
	}
	first := epochOfTakeOver()
	second := time.Now().Unix()
	eventually(t, "the next second", func() bool { return time.Now().Unix() > second })
	if next := epochOfTakeOver(); next <= first {
		t.Errorf("the leader epoch is %d, and was %d before", next, first)
	}
}
