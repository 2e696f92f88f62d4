package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

// topology is what a lookup found.
type topology struct {
	kafkaclient.Layout
	// identity is a new producer id, if one was asked for.
	identity *kafkaclient.Producer
}

// creating reports whether an error is one that a broker gives while it makes a topic.
func creating(err error) bool {
	return kafkaclient.IsAny(err, sarama.ErrLeaderNotAvailable, sarama.ErrUnknownTopicOrPartition, sarama.ErrOffsetsLoadInProgress,
		sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrNotCoordinatorForConsumer)
}

// startLookup asks about the topics that need it. One lookup runs at a time.
func (p *producer) startLookup(next *agenda) {
	if p.lookingUp {
		return
	}
	var names []string
	needIdentity := false
	for _, t := range p.active {
		stuck := slices.ContainsFunc(t.partitions, func(pa *partition) bool { return pa.needsLookup() && next.ripe(pa.retryAt) })
		if t.ready && (t.stale || stuck) || !t.ready && next.ripe(t.retryAt) {
			names = append(names, t.name)
			// A topic that was forgotten starts its sequences again, so a new one never has an old id.
			needIdentity = needIdentity || t.width == 0 || slices.ContainsFunc(t.partitions, (*partition).lacksIdentity)
		}
	}
	if len(names) == 0 {
		return
	}
	p.lookingUp = true
	needIdentity = needIdentity && p.idempotent() && p.txn == nil
	p.errand(func() func() error {
		found, err := p.lookup(names, needIdentity)
		return func() error {
			if err != nil {
				return err
			}
			return p.onLookup(names, found)
		}
	})
}

// lookup tries until a broker answers. An error means that the producer has stopped.
func (p *producer) lookup(names []string, needIdentity bool) (found topology, err error) {
	defer p.cluster.Close()
	activity, began := "looking up topics", time.Now()
	if p.fixed != nil {
		activity = p.fixed.lookingUp()
	}
	report := func(err error) {
		tell(p.ctx, p.errands, func() error {
			if err != nil {
				p.troubles.fail(activity, err)
			} else if p.fixed == nil {
				p.troubles.report(activity, nil)
			}
			return nil
		})
	}
	err = retry.Forever(p.ctx, func() (err error) {
		found.Layout, err = p.cluster.LayoutCreating(p.ctx, names...)
		if err == nil && needIdentity && len(found.Topics) > 0 {
			found.identity = new(kafkaclient.Producer)
			*found.identity, err = p.cluster.NewProducer(p.ctx)
		}
		if p.ctx.Err() == nil && (!creating(err) || time.Since(began) > creationGrace) {
			report(err)
		}
		return err
	})
	if len(found.Refused) > 0 {
		p.cluster.Rotate()
	}
	return found, err
}

func (p *producer) onLookup(names []string, found topology) error {
	p.lookingUp = false
	if p.clusterID != "" && p.clusterID != found.ClusterID {
		if p.txn != nil {
			return doubt{errors.New("the brokers are another cluster than before")}
		}
		// It may have given our producer id to someone else.
		for _, t := range p.topics {
			for _, partition := range t.partitions {
				partition.next, partition.renewal = noStamp, nil
			}
		}
	}
	if p.clusterID = found.ClusterID; p.txn != nil {
		found.identity = &p.txn.session.Producer
	}
	now := time.Now()
	for _, name := range names {
		t := p.activate(name)
		t.stale = false
		if err := p.unfit(name, found.Layout); err != nil {
			p.refuse(t, t.lookingUp(), err, now)
		} else if err := p.update(t, found, now); err != nil {
			return err
		}
	}
	return nil
}

// unfit returns why a topic can't be written to.
func (p *producer) unfit(name string, layout kafkaclient.Layout) error {
	width := len(layout.Topics[name].Leaders)
	if width == 0 {
		return cmp.Or(layout.Refused[name], sarama.ErrIncompleteResponse)
	}
	if p.Partition != nil {
		if number, fixed := p.Partition.Constant(); fixed && number >= int64(width) {
			return fmt.Errorf("the sink sets partition = %d, but the topic's partitions are 0 to %d", number, width-1)
		}
	}
	return nil
}

func (p *producer) update(t *topic, found topology, now time.Time) error {
	leaders := found.Topics[t.name].Leaders
	if t.width == 0 {
		t.turn = rand.IntN(len(leaders)) // so that a fleet does not start on one partition
	}
	t.ready, t.refused, t.lookedUpAt, t.width, t.turn = true, false, now, len(leaders), t.turn%len(leaders)
	if p.troubles.report(t.lookingUp(), nil); len(p.held) == 0 && !p.backlogFull() {
		p.env.Status.SetFailing(false)
	}
	for len(t.partitions) < t.width {
		t.partitions = append(t.partitions, newPartition(t, int32(len(t.partitions)), p.idempotent()))
	}
	for id, partition := range t.partitions[:t.width] {
		if found.identity != nil && partition.lacksIdentity() {
			partition.renewal = &stamp{Producer: *found.identity}
		}
		if partition.leader = leaders[id]; partition.leader == "" && partition.busy() {
			partition.pause(now)
			p.troubles.fail(partition.sending(), errors.New("it has no leader"))
		}
	}
	for _, gone := range t.partitions[t.width:] {
		if gone.leader = ""; gone.inFlight > 0 {
			continue // their failure brings another lookup
		}
		if err := p.withdraw(gone); err != nil {
			return err
		}
	}
	p.offerAgain(t, now)
	return nil
}
