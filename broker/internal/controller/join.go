package controller

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

const (
	joinRetryGap  = 100 * time.Millisecond
	quietJoinTime = 500 * time.Millisecond
	// formingWait is how long a new member waits for the others, so that the first topics are
	// placed on all of them.
	formingWait = 3 * time.Second
)

// notYet is a reason to try again.
type notYet struct{ error }

// Join registers this start of the broker. It tries until ctx ends or the cluster refuses, and calls
// waiting each time that it must wait for other brokers.
func (c *Controller) Join(ctx context.Context, register metadata.RegisterBroker, waiting func()) error {
	self, name := c.node.Self(), uuid.New()
	register.ClusterID = base64.RawURLEncoding.EncodeToString(name[:])
	register.Broker.Incarnation, register.Broker.ClusterAddr, register.Broker.Protocols = self.Incarnation, self.Addr, self.Protocols
	wasBlank, begun, reports := c.stores == nil, time.Now(), rate.Sometimes{Interval: 10 * time.Second}
	for {
		err := c.tryJoin(ctx, register)
		if err == nil {
			break
		}
		if _, again := errors.AsType[notYet](err); !again {
			return err
		}
		if waiting(); time.Since(begun) > quietJoinTime {
			reports.Do(func() { c.logger.Warn("waiting to join the cluster", "reason", oneLine(err)) })
		}
		if !pause(ctx, joinRetryGap, nil) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
	c.session = metadata.Session{ID: c.id, Epoch: c.Image().Brokers[c.id].Epoch}
	if c.node.IsAlone() {
		return c.publishDefaults()
	}
	c.compareWithOthers()
	c.running.Go(c.sendHeartbeats)
	c.running.Go(c.watchMembers)
	if wasBlank {
		c.awaitMembers(ctx, waiting)
	}
	return nil
}

func (c *Controller) tryJoin(ctx context.Context, register metadata.RegisterBroker) error {
	found := c.survey(ctx)
	if err := found.checkCluster(c.node.Self(), true); err != nil {
		return err
	}
	controller, epoch, err := c.apply(ctx, found.fellows)
	if _, later := errors.AsType[notYet](err); err != nil && !later {
		return err
	}
	if c.group.Load() == nil {
		if err := c.start(ctx, found, controller, err); err != nil {
			return err
		}
		if epoch > 0 && c.config.ClusterID == "" {
			c.logger.Warn("this broker had another data directory, whose place this empty one takes; if a volume is not mounted, stop now: partitions with no other copy are offline")
		}
		return c.tryJoin(ctx, register)
	}
	if copying := !c.group.Load().mayStand(); copying && controller != nil {
		return notYet{errors.New("it is copying the metadata")}
	}
	if controller == nil {
		return notYet{errors.Join(cmp.Or(err, errors.New("this broker reaches no controller; most of the members must be up")), found.problems)}
	}
	if c.tookOver {
		if err := c.finishTakeOver(); err != nil {
			return err
		}
	}
	register.After = &epoch
	ctx, cancel := context.WithTimeout(ctx, proposeWait)
	defer cancel()
	_, err = c.proposeTo(ctx, controller.ID, metadata.Command{RegisterBroker: &register})
	switch {
	case err == nil && c.Image().Brokers[c.id].Incarnation != register.Broker.Incarnation:
		return errSuperseded(c.id)
	case isTransient(err) || errors.Is(err, kerr.StaleBrokerEpoch):
		return notYet{err}
	}
	return err
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// isTransient reports whether a request failed for want of an answer, or of a controller.
func isTransient(err error) bool {
	_, refused := errors.AsType[*kerr.Error](err)
	return err != nil && (!refused || kerr.IsRetriable(err))
}

// apply asks each of the cluster's brokers that is up whether this one may join. It returns the
// controller, if that is one of them, and the broker epoch that it has on record.
func (c *Controller) apply(ctx context.Context, fellows []peer.Greeting) (controller *peer.Greeting, epoch int64, later error) {
	ctx, cancel := context.WithTimeout(ctx, 3*greetTimeout)
	defer cancel()
	if self := c.node.Self(); self.Controller {
		return &self, c.Image().Brokers[c.id].Epoch, nil
	}
	for _, fellow := range fellows {
		var v verdict
		switch err := c.node.Call(ctx, fellow.ID, peer.KindVet, struct{}{}, &v); {
		case isTransient(err):
			later = notYet{err}
		case err != nil:
			return nil, 0, err
		case v.Epoch != nil:
			controller, epoch = &fellow, *v.Epoch
		}
	}
	return controller, epoch, later
}

// start runs Raft. A blank member may have lost votes that it cast, so it must first be admitted
// anew, or found the cluster.
func (c *Controller) start(ctx context.Context, found survey, controller *peer.Greeting, trouble error) (err error) {
	if c.stores == nil {
		var admitted uint64
		if controller != nil {
			admitted, err = c.askAdmission(ctx, *controller)
		} else if err = found.checkFounding(c.node.Self()); err != nil {
			err = notYet{errors.Join(cmp.Or(trouble, err), found.problems)}
		}
		if err == nil {
			c.stores, err = createStores(c.config.Dir, c.id, admitted, c.logger)
		}
		if err != nil {
			return err
		}
	}
	if c.tookOver = c.isSoleSurvivor(); c.tookOver {
		if err := c.takeOver(found); err != nil {
			return err
		}
	}
	if c.node.IsAlone() && c.stores.members() != 1 {
		return fmt.Errorf("the metadata is that of a cluster of %d brokers; give this one its cluster block back", c.stores.members())
	}
	if alone, _ := groupOfOne(peer.RaftID(c.id)); c.node.IsAlone() && !slices.Equal(c.stores.group.Servers, alone.Servers) {
		return fmt.Errorf("%s is damaged, or another broker's: its only member is %+v", c.config.Dir, c.stores.group.Servers[0])
	}
	g, err := startGroup(c.node, c.checkPartner, c.fsm, c.stores, c.logger)
	if err != nil {
		return err
	}
	c.group.Store(g)
	c.running.Go(func() { c.holdOffices(g) })
	if voters := g.voters(); g.mayStand() && len(voters) == 1 && voters[0] == g.self {
		c.electSelf(ctx, g)
	}
	return nil
}

func (c *Controller) askAdmission(ctx context.Context, controller peer.Greeting) (index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, proposeWait)
	defer cancel()
	if err = c.node.Call(ctx, controller.ID, peer.KindAdmit, struct{}{}, &index); isTransient(err) || errors.Is(err, kerr.StaleBrokerEpoch) {
		return 0, notYet{err}
	}
	c.clusterID.Store(&controller.ClusterID)
	c.storedIndex.Store(index)
	return index, err
}

// electSelf spares a lone voter its wait for a leader that cannot exist.
func (c *Controller) electSelf(ctx context.Context, g *group) {
	elected := c.tookOffice.Next()
	if g.campaign(); c.office.Load() == nil {
		pause(ctx, heartbeatTimeout, elected)
	}
}

func (c *Controller) awaitMembers(ctx context.Context, waiting func()) {
	ctx, cancel := context.WithTimeout(ctx, formingWait)
	defer cancel()
	_ = c.awaitImage(ctx, func(image *metadata.Image) bool {
		missing := slices.ContainsFunc(c.node.Self().Listed, func(id int32) bool { return image.Brokers[id].Host == "" && !image.WasRemoved(id) })
		if missing {
			waiting()
		}
		return !missing
	})
}
