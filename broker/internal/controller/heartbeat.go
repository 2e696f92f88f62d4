package controller

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/liveness"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/system"
)

const (
	// When the controller refuses connections, voters stand for election one after the other, so
	// that they do not split the vote. The first waits out one of Raft's heartbeats.
	firstCampaign = 250 * time.Millisecond
	campaignGap   = 2 * liveness.HeartbeatEvery

	leaveWait = 2 * time.Second
)

type heartbeat struct {
	Epoch int64  `json:"epoch"`
	Index uint64 `json:"index"`
}

// contact is the last time that a controller answered.
type contact struct {
	id int32
	at time.Time
}

func errSuperseded(id int32) error {
	return refusal.New(kerr.StaleBrokerEpoch, "another process has joined the cluster as broker %d; give each broker an id of its own", id)
}

// hear takes a heartbeat. Any broker can tell its sender that it is no longer a member.
func (c *Controller) hear(_ context.Context, from peer.Greeting, beat heartbeat) (none struct{}, err error) {
	image := c.Image()
	switch b, known := image.Brokers[from.ID]; {
	case image.Index < uint64(beat.Epoch):
	case !known:
		return none, refusal.New(kerr.StaleBrokerEpoch, "broker %d has been removed from the cluster", from.ID)
	case b.Epoch != beat.Epoch:
		return none, errSuperseded(from.ID)
	}
	o := c.office.Load()
	if o == nil {
		return none, errNotController
	}
	o.with(func(m *liveness.Monitor, now time.Time) {
		m.Heard(metadata.Session{ID: from.ID, Epoch: beat.Epoch}, beat.Index, c.Image(), now)
	})
	return none, nil
}

func (c *Controller) sendHeartbeats() {
	link := c.node.Link(c.id)
	defer func() { link.Close() }()
	complaints := rate.Sometimes{Interval: 30 * time.Second}
	for answeredAt, campaigned := time.Now(), false; ; {
		if halted := c.fsm.halted.Load(); halted != nil {
			c.expel(*halted)
			return
		}
		controller := c.Leader()
		if to := c.addressee(controller); to != link.To() {
			link.Close()
			link = c.node.Link(to)
		}
		switch err := c.sendHeartbeat(link); {
		case err == nil:
			answeredAt, campaigned = time.Now(), false
			c.previous.Store(&contact{link.To(), answeredAt})
			c.confirm()
		case errors.Is(err, kerr.StaleBrokerEpoch):
			c.depart(err)
			return
		case errors.Is(err, system.ErrRefused) && link.To() == controller && !campaigned:
			campaigned = true
			c.succeed(controller)
			continue
		case time.Since(answeredAt) > c.config.SessionTimeout && c.closing.Err() == nil:
			complaints.Do(func() {
				c.logger.Warn("no controller answers; no leader can be elected until most of the members are in touch")
			})
		}
		if !pause(c.closing, liveness.HeartbeatEvery, nil) {
			return
		}
	}
}

// confirm has the metadata record that this broker has stored its registration.
func (c *Controller) confirm() {
	if b := c.Image().Brokers[c.id]; b.Reached < uint64(c.session.Epoch) && !b.Fenced {
		ctx, cancel := context.WithTimeout(c.closing, liveness.HeartbeatEvery)
		defer cancel()
		_, _ = c.propose(ctx, metadata.Command{UnfenceBroker: &c.session}) // or after the next heartbeat
	}
}

// addressee is any broker if there is no controller, since a broker that was removed knows of none.
func (c *Controller) addressee(controller int32) int32 {
	if controller != metadata.NoLeader {
		return controller
	}
	ids := c.Image().BrokerIDs()
	return ids[rand.IntN(len(ids))]
}

func (c *Controller) sendHeartbeat(link *peer.Link) error {
	ctx, cancel := context.WithTimeout(c.closing, heartbeatTimeout)
	defer cancel()
	beat := heartbeat{c.session.Epoch, c.Image().Index}
	if link.To() == c.id {
		_, err := c.hear(ctx, peer.Greeting{ID: c.id}, beat)
		return err
	}
	err := link.Call(ctx, peer.KindHeartbeat, beat, new(struct{}))
	if _, answered := errors.AsType[*kerr.Error](err); err != nil && !answered && !errors.Is(err, peer.ErrUnreachable) {
		return link.Call(ctx, peer.KindHeartbeat, beat, new(struct{})) // the redial tells whether it is gone
	}
	return err
}

// succeed stands for election in place of a controller that is gone, unless another voter has.
func (c *Controller) succeed(gone int32) {
	g := c.group.Load()
	rank := slices.Index(slices.DeleteFunc(g.voters(), func(id raft.ServerID) bool { return id == peer.RaftID(gone) }), g.self)
	if rank < 0 || !pause(c.closing, firstCampaign+time.Duration(rank)*campaignGap, nil) {
		return
	}
	if leader := c.Leader(); (leader == gone || leader == metadata.NoLeader) && time.Since(g.LastContact()) >= firstCampaign {
		g.campaign()
	}
}

// depart lets Raft do without this member before it stops, since in a group of two that takes both.
func (c *Controller) depart(cause error) {
	ctx, cancel := context.WithTimeout(c.closing, leaveWait)
	defer cancel()
	for g := c.group.Load(); g.has(g.self) && ctx.Err() == nil; {
		pause(ctx, retryGap, nil)
	}
	c.expel(cause)
}

func (c *Controller) expel(cause error) {
	c.expelled.Store(true)
	c.config.Expelled(cause)
}

// Leave hands this broker's partitions, and the controller's office, to others, and reports whether
// it did. Proposals fail from then on, unless this broker can commit them itself.
func (c *Controller) Leave() bool {
	if c.node.IsAlone() {
		return false
	}
	defer c.stop()
	others := c.Image().ActiveEpochs()
	if delete(others, c.id); len(others) == 0 || c.expelled.Load() || c.Leader() == metadata.NoLeader {
		return false
	}
	ctx, cancel := context.WithTimeout(c.closing, leaveWait)
	defer cancel()
	if _, err := c.propose(ctx, metadata.Command{StopBroker: &c.session}); err != nil {
		if !errors.Is(err, kerr.StaleBrokerEpoch) {
			c.logger.Warn("stopping without a handover", "error", err)
		}
		return false
	}
	if c.Spread(); c.Leader() == c.id {
		c.tendMembers()
		c.handOverOffice()
	}
	return true
}
