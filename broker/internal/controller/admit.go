package controller

import (
	"context"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxVoters keeps a commit quick in a large cluster. The other members follow without a vote.
const maxVoters = 5

// applicant is what a broker that is starting adds to its greeting.
type applicant struct {
	DirectoryID uuid.UUID `json:"directory_id"`
	Blank       bool      `json:"blank"` // it has no Raft state
}

// verdict lets an applicant go on. Only the controller, whose metadata is current, gives an epoch.
type verdict struct {
	Epoch *int64 `json:"epoch,omitempty"`
}

// vet dials the applicant's id, to see who answers.
func (c *Controller) vet(ctx context.Context, from peer.Greeting, a applicant) (verdict, error) {
	answering, err := c.greet(ctx, from.ID)
	if known := c.node.Addr(from.ID); err != nil {
		if c.node.Learn(from.ID, from.Addr); c.node.Addr(from.ID) != known { // it has moved
			answering, err = c.greet(ctx, from.ID)
		}
	}
	if err == nil && answering.Incarnation != from.Incarnation {
		return verdict{}, refusal.New(kerr.DuplicateBrokerRegistration, "another broker with the id %d is running at %s; give this one an id of its own, or stop that one", from.ID, c.node.Addr(from.ID))
	}
	image := c.Image()
	if c.office.Load() == nil || image.ClusterID == "" {
		return verdict{}, nil
	}
	if err := image.CheckDirectory(from.ID, a.DirectoryID, a.Blank); err != nil {
		return verdict{}, err
	}
	if err := image.CheckProtocol(from.ID, from.Protocols); err != nil {
		return verdict{}, err
	}
	if err != nil {
		return verdict{}, refusal.New(kerr.NetworkException, "the controller, broker %d, says: %v", c.id, err)
	}
	return verdict{new(image.Brokers[from.ID].Epoch)}, nil
}

func (c *Controller) greet(ctx context.Context, id int32) (peer.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	return c.node.Greet(ctx, id)
}

// admit makes a blank broker a member without a vote. If it was one before, it has forgotten what it
// promised then, so it is taken out first.
func (c *Controller) admit(_ context.Context, from peer.Greeting, a applicant) (none struct{}, err error) {
	c.membership.Lock()
	defer c.membership.Unlock()
	g, id := c.group.Load(), peer.RaftID(from.ID)
	if c.office.Load() == nil || id == g.self {
		return none, errNotController
	}
	if g.has(id) {
		if err := g.wait(g.RemoveServer(id, 0, proposeWait)); err != nil {
			return none, refusal.New(kerr.RequestTimedOut, "take the earlier broker %d out of Raft: %v", from.ID, err)
		}
	}
	if err := c.decide(metadata.Command{AdmitBroker: &metadata.AdmitBroker{ID: from.ID, DirectoryID: a.DirectoryID}}); err != nil {
		return none, err
	}
	if err := g.wait(g.AddNonvoter(id, raft.ServerAddress(id), 0, proposeWait)); err != nil {
		return none, refusal.New(kerr.RequestTimedOut, "add broker %d to Raft: %v", from.ID, err)
	}
	c.logger.Info("admitted a broker that has no metadata", "broker", from.ID, "address", c.node.Addr(from.ID))
	return none, nil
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
	for _, s := range g.servers() {
		switch id := peer.BrokerID(s.ID); {
		case image.WasRemoved(id) && id != c.id:
			_ = g.wait(g.RemoveServer(s.ID, 0, proposeWait))
		case s.Suffrage != raft.Voter && image.Brokers[id].Active() && len(g.voters()) < maxVoters:
			_ = g.wait(g.AddVoter(s.ID, s.Address, 0, proposeWait))
		}
	}
	if image.WasRemoved(c.id) {
		c.handOverOffice()
	}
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
