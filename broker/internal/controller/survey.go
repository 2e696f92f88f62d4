package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/peer"
)

const (
	greetTimeout = time.Second
	surveyEvery  = time.Second
)

// survey is what the other members say of themselves.
type survey struct {
	fellows  []peer.Greeting // of this broker's cluster, or of none
	foreign  []peer.Greeting
	problems error // with all but the fellows
}

func (c *Controller) survey(ctx context.Context) (found survey) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	self := c.node.Self()
	others := slices.Concat(self.Listed, c.Image().BrokerIDs())
	slices.Sort(others)
	others = slices.DeleteFunc(slices.Compact(others), func(id int32) bool { return id == c.id || c.node.IsAlone() })
	greetings, errs := make([]peer.Greeting, len(others)), make([]error, len(others))
	var calls sync.WaitGroup
	for i, id := range others {
		calls.Go(func() { greetings[i], errs[i] = c.node.Greet(ctx, id) })
	}
	calls.Wait()
	for i, other := range greetings {
		if errs[i] != nil {
			continue
		}
		if errs[i] = c.node.CheckPeer(other); errs[i] == nil {
			found.fellows = append(found.fellows, other)
		} else if self.IsForeign(other.Standing) {
			found.foreign = append(found.foreign, other)
		}
	}
	found.problems = errors.Join(errs...)
	return found
}

// checkCluster refuses a broker whose data is the odd one out: another cluster is larger or, for a
// broker that is starting, as large and has more members up.
func (s survey) checkCluster(self peer.Greeting, starting bool) error {
	ours := 0
	for _, fellow := range s.fellows {
		if fellow.ClusterID == self.ClusterID {
			ours++
		}
	}
	for _, other := range s.foreign {
		if other.Members > self.Members || starting && other.Members == self.Members && len(s.foreign) > ours {
			return fmt.Errorf("the data directory belongs to cluster %s, but broker %d at %s belongs to cluster %s; "+
				"check members and data_dir; two clusters cannot be merged, so move aside the data directories of the one whose data you do not want",
				self.ClusterID, other.ID, other.Addr, other.ClusterID)
		}
	}
	return nil
}

// checkFounding lets one broker found a cluster: the first of the members, when all have said that
// they are empty. Any that is silent might hold a cluster's data.
func (s survey) checkFounding(self peer.Greeting) error {
	if !self.IsEmpty() || slices.ContainsFunc(s.fellows, func(g peer.Greeting) bool { return !g.IsEmpty() }) {
		return errors.New("this broker has no metadata, and reaches no controller to admit it; most of the other members must be up, with their metadata (if that is lost for good, see docs/cluster.md)")
	}
	for _, fellow := range s.fellows {
		if !slices.Equal(fellow.Listed, self.Listed) {
			return fmt.Errorf("a new cluster forms when all list the same members; this broker lists %v, and broker %d lists %v", self.Listed, fellow.ID, fellow.Listed)
		}
	}
	switch {
	case len(s.fellows) < len(self.Listed)-1:
		return errors.New("a new cluster forms when all of its members are up")
	case len(self.Listed) > 0 && self.ID != self.Listed[0]:
		return fmt.Errorf("broker %d has yet to found the cluster; its log says why", self.Listed[0])
	}
	return nil
}

// watchMembers reports listed members that do not join. It also stops a broker that is a cluster of
// its own, and so needed nobody to start, if it meets a larger cluster: the members that it lists, or
// one that lists it.
func (c *Controller) watchMembers() {
	reports := rate.Sometimes{Interval: time.Minute}
	for pause(c.closing, surveyEvery, nil) {
		self, missing := c.node.Self(), c.Members()-len(c.Image().Brokers)
		if self.Members > 1 && missing == 0 {
			return
		}
		found := c.survey(c.closing)
		if claimant := c.node.Claimant(); claimant != nil {
			found.foreign = append(found.foreign, *claimant)
		}
		if err := found.checkCluster(self, false); err != nil && self.Members == 1 {
			c.expel(err)
			return
		}
		if missing > 0 && found.problems != nil && c.closing.Err() == nil {
			reports.Do(func() {
				c.logger.Warn("members have not joined; a topic that needs copies on them cannot be created", "count", missing, "reason", oneLine(found.problems))
			})
		}
	}
}
