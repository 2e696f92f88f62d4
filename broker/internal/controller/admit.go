package controller

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxVoters keeps a commit quick in a large cluster. The other members follow without a vote.
const maxVoters = 5

// verdict lets an applicant go on. Only the controller, whose metadata is current, gives an epoch.
type verdict struct {
	Epoch *int64 `json:"epoch,omitempty"`
}

// vet dials the id of a broker that is starting, to see who answers.
func (c *Controller) vet(ctx context.Context, from peer.Greeting, _ struct{}) (verdict, error) {
	answering, unreached := c.greet(ctx, from.ID)
	image := c.Image()
	if tried := c.node.Addr(from.ID); unreached != nil {
		c.node.Learn(from.ID, from.Addr)
		if c.node.Redirect(from.ID, movedTo(image.Brokers[from.ID], from.Addr)); c.node.Addr(from.ID) != tried {
			answering, unreached = c.greet(ctx, from.ID)
		}
	}
	if unreached == nil && answering.Incarnation != from.Incarnation {
		return verdict{}, refusal.New(kerr.DuplicateBrokerRegistration, "another broker with the id %d is running at %s; give this one an id of its own, or stop that one", from.ID, c.node.Addr(from.ID))
	}
	if c.office.Load() == nil || image.ClusterID == "" {
		if c.checkVoice(from) != nil {
			c.CatchUp() // it may have been admitted a moment ago
		}
		return verdict{}, c.checkVoice(from)
	}
	if err := cmp.Or(image.CheckDirectory(from.ID, from.DirectoryID, from.Index == 0), c.checkVoice(from), image.CheckProtocol(from.ID, from.Protocols)); err != nil {
		return verdict{}, err
	}
	if unreached != nil {
		return verdict{}, refusal.New(kerr.NetworkException, "the controller, broker %d, says: %v", c.id, unreached)
	}
	return verdict{new(image.Brokers[from.ID].Epoch)}, nil
}

// movedTo returns addr if the broker had another, and else "".
func movedTo(was metadata.Broker, addr string) string {
	if was.ClusterAddr == "" || was.ClusterAddr == addr {
		return ""
	}
	return addr
}

// checkPartner decides with whom Raft may speak.
func (c *Controller) checkPartner(other peer.Greeting) error {
	image, g, members := c.knownBrokers(), c.group.Load(), c.stores.members() // Raft takes connections before group is set
	if g != nil {
		members = len(g.servers())
	}
	// A founder that has admitted nobody can only be called by a cluster that it belonged to before it was
	// wiped, and until it has a cluster id neither end can tell.
	if c.stores.admitted == 0 && members == 1 {
		return errors.New("this broker is the only member of its cluster")
	}
	// One that was removed after a take-over may have later terms than any member, and so win their votes.
	if removed, ok := image.Removed[other.ID]; ok && removed == other.DirectoryID && (g == nil || !g.has(peer.RaftID(other.ID))) {
		return image.CheckDirectory(other.ID, other.DirectoryID, false)
	}
	return c.checkVoice(other)
}

// knownBrokers returns the image, or what the files said of brokers until that has caught up with them.
func (c *Controller) knownBrokers() *metadata.Image {
	if image := c.Image(); image.Index >= c.storedBrokers.Index {
		return image
	}
	return c.storedBrokers
}

// checkVoice refuses a broker that may have forgotten a vote, and so must take no part in Raft: its
// data directory has been replaced since it was last in touch, or has gone back in time.
func (c *Controller) checkVoice(from peer.Greeting) error {
	image := c.knownBrokers()
	switch b := image.Brokers[from.ID]; {
	case from.Index == 0:
		return nil
	case b.DirectoryID == from.DirectoryID:
		return image.CheckMemory(from.ID, from.Index)
	case uint64(b.Epoch) > from.Index:
		return image.CheckDirectory(from.ID, from.DirectoryID, false)
	}
	return nil
}

func (c *Controller) greet(ctx context.Context, id int32) (peer.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	return c.node.Greet(ctx, id)
}

// admit makes a blank broker a member without a vote. If it was one before, it has forgotten what it
// promised then, so it is taken out first. It returns the index of the entry that adds it.
func (c *Controller) admit(_ context.Context, from peer.Greeting, _ struct{}) (uint64, error) {
	c.membership.Lock()
	defer c.membership.Unlock()
	g, id := c.group.Load(), peer.RaftID(from.ID)
	if c.office.Load() == nil || id == g.self {
		return 0, errNotController
	}
	known := c.Image().Brokers[from.ID]
	if known.Incarnation == from.Incarnation {
		return 0, errNotController // a late copy of a request that has been granted
	}
	if g.has(id) {
		if err := g.wait(g.RemoveServer(id, 0, proposeWait)); err != nil {
			return 0, refusal.New(kerr.RequestTimedOut, "take the earlier broker %d out of Raft: %v", from.ID, err)
		}
	}
	if err := c.decide(metadata.Command{AdmitBroker: &metadata.AdmitBroker{ID: from.ID, DirectoryID: from.DirectoryID, After: &known.Epoch}}); err != nil {
		return 0, err
	}
	added := g.AddNonvoter(id, raft.ServerAddress(id), 0, proposeWait)
	if err := g.wait(added); err != nil {
		return 0, refusal.New(kerr.RequestTimedOut, "add broker %d to Raft: %v", from.ID, err)
	}
	c.logger.Info("admitted a broker that has no metadata", "broker", from.ID, "address", c.node.Addr(from.ID))
	return added.Index(), nil
}

// tendMembers makes Raft's members follow the metadata. A change that fails is tried again by the
// next call, or the next controller.
func (c *Controller) tendMembers() {
	c.membership.Lock()
	defer c.membership.Unlock()
	g, image := c.group.Load(), c.Image()
	if c.office.Load() == nil {
		return
	}
	for _, id := range image.BrokerIDs() {
		if name := peer.RaftID(id); !g.has(name) { // an admission was cut short
			_ = g.wait(g.AddNonvoter(name, raft.ServerAddress(name), 0, proposeWait))
		}
	}
	for _, s := range g.servers() {
		switch id := peer.BrokerID(s.ID); {
		case image.WasRemoved(id) && id != c.id:
			_ = g.wait(g.RemoveServer(s.ID, 0, proposeWait))
		case s.Suffrage != raft.Voter && image.Brokers[id].Active() && len(g.voters()) < maxVoters && c.isUp(image.Brokers[id]):
			_ = g.wait(g.AddVoter(s.ID, s.Address, 0, proposeWait))
		}
	}
	if image.WasRemoved(c.id) {
		c.handOverOffice()
	}
}

// isUp asks the broker itself: a vote for one that has died, and is not yet fenced, could cost the majority.
func (c *Controller) isUp(b metadata.Broker) bool {
	answering, err := c.greet(c.closing, b.ID)
	return err == nil && answering.Incarnation == b.Incarnation
}

// checkMajorityWithout refuses to remove a voter that the rest need for a majority.
func (c *Controller) checkMajorityWithout(g *group, removed int32) error {
	var up, down []int32
	for _, voter := range g.voters() {
		switch id := peer.BrokerID(voter); {
		case id == removed:
		case c.Image().Brokers[id].Active():
			up = append(up, id)
		default:
			down = append(down, id)
		}
	}
	if len(down) > 0 && len(up) <= len(down) {
		return refusal.New(kerr.InvalidRequest, "without broker %d the cluster would have no majority, since the brokers %v are down; start or remove those first", removed, down)
	}
	return nil
}

// handOverOffice picks a voter that is up. If that fails, the others hold an election.
func (c *Controller) handOverOffice() {
	g := c.group.Load()
	for _, id := range g.voters() {
		if id != g.self && c.Image().Brokers[peer.BrokerID(id)].Active() {
			_ = g.wait(g.LeadershipTransferToServer(id, raft.ServerAddress(id)))
			return
		}
	}
}
