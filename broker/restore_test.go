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

func TestANewProducerIsNotTakenForAnOldOneAfterTheMetadataIsRestored(t *testing.T) {
	r := start(t)
	r.create("t")
	must(t, r.broker.Close())
	restore := backUpMetadata(t, r.config)
	for _, value := range []string{"a", "b"} {
		restore()
		r = startWith(t, r.config)
		r.produce("t", batch(value).From(r.newProducerID(), 0, 0))
		must(t, r.broker.Close())
	}
	startWith(t, r.config).expectLog("t", "0:a 1:b")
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
	must(t, os.WriteFile(filepath.Join(r.config.DataDir, "controller", "sole-survivor"), nil, 0o600))
	r = startWith(t, r.config)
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
	takeOver := func() int32 {
		restore()
		must(t, os.WriteFile(filepath.Join(r.config.DataDir, "controller", "sole-survivor"), nil, 0o600))
		r = startWith(t, r.config)
		defer func() { must(t, r.broker.Close()) }()
		return r.describe("t", false).Partitions[0].LeaderEpoch
	}
	first := takeOver()
	second := time.Now().Unix()
	eventually(t, "the next second", func() bool { return time.Now().Unix() > second })
	if next := takeOver(); next <= first {
		t.Errorf("the leader epoch is %d, and was %d before", next, first)
	}
}
