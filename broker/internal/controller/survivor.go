package controller

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
)

// survivorFile is the operator's word that the other members' metadata is gone for good.
const survivorFile = "sole-survivor"

// maxSkipIDs keeps producer ids exact as JSON numbers, through thousands of take-overs.
const maxSkipIDs = 1 << 40

func (c *Controller) survivorPath() string { return filepath.Join(c.config.Dir, survivorFile) }

func (c *Controller) isSoleSurvivor() bool {
	_, err := os.Stat(c.survivorPath())
	return err == nil
}

// takeOver makes this member the only one in Raft, with all that its log holds. Raft must not be running.
func (c *Controller) takeOver(found survey) error {
	for _, fellow := range found.fellows {
		if fellow.Members > 0 {
			return fmt.Errorf("%s says that no other member has metadata, but broker %d has; remove the file, or stop that broker and remove its controller folder", c.survivorPath(), fellow.ID)
		}
	}
	if c.stores.last < c.stores.admitted {
		return fmt.Errorf("this broker had not finished copying the metadata; remove %s, and let another take over", c.survivorPath())
	}
	config := newRaftConfig(c.id, c.logger)
	group, transport := groupOfOne(config.LocalID)
	scratch := newFSM(func(_, _ *metadata.Image, _ bool) {})
	if err := raft.RecoverCluster(config, scratch, c.stores.log, c.stores.log, c.stores.snapshots, transport, group); err != nil {
		return fmt.Errorf("take the cluster over: %w", err)
	}
	c.stores.group = group
	c.logger.Warn("this broker has taken the cluster over alone; start any others without their controller folders")
	return nil
}

// epochOf counts the seconds since 2026, and leaves an int32 room for elections whatever the clock says.
func epochOf(now time.Time) int32 {
	return int32(min(max(now.Sub(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))/time.Second, 0), 2_000_000_000))
}

// finishTakeOver must come before the registration, which would leave the partitions to the lost
// members. A crash in between repeats the take-over, which is harmless.
func (c *Controller) finishTakeOver() error {
	takeOver := &metadata.TakeOver{ID: c.id, LeastEpoch: epochOf(time.Now()), SkipIDs: rand.Int64N(maxSkipIDs)}
	if err := c.decide(metadata.Command{TakeOver: takeOver}); err != nil {
		return notYet{err}
	}
	c.tookOver = false
	return errors.Join(os.Remove(c.survivorPath()), durable.SyncDir(c.config.Dir))
}
