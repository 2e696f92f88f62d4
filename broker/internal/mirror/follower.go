package mirror

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/replication"
)

const (
	fetchRetryGap = 50 * time.Millisecond
	// maxAtOnce is how many logs a fetcher opens, cuts or writes together. Each may take several fsyncs.
	maxAtOnce = 16
	// A leader that stays in office for quietFailures after its last answer is worth a warning.
	quietFailures = 5 * time.Second
)

// followed is the replicas that copy one leader, each with its leader epoch.
type followed map[*replica.Replica]int32

// fetcher copies from one leader, for as long as the same replicas follow it.
type fetcher struct {
	replicas followed
	stop     context.CancelFunc
}

// followLeaders replaces a fetcher whose work has changed, so that no replica waits out a long poll.
func (m *Mirror) followLeaders(ctx context.Context) {
	fetchers := map[int32]fetcher{}
	for {
		reassigned, wanted := m.Replicas.Reassigned.Next(), m.byLeader()
		for leader, f := range fetchers {
			if !maps.Equal(f.replicas, wanted[leader]) {
				f.stop()
				delete(fetchers, leader)
			}
		}
		for leader, replicas := range wanted {
			if _, ok := fetchers[leader]; !ok {
				fetching, stop := context.WithCancel(ctx)
				fetchers[leader] = fetcher{replicas, stop}
				m.running.Go(func() { m.fetchFrom(fetching, leader, replicas) })
			}
		}
		select {
		case <-reassigned:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mirror) byLeader() map[int32]followed {
	groups := map[int32]followed{}
	for _, r := range m.Replicas.Replicated() {
		if leader, epoch := r.Following(); leader != metadata.NoLeader {
			if groups[leader] == nil {
				groups[leader] = followed{}
			}
			groups[leader][r] = epoch
		}
	}
	return groups
}

func (m *Mirror) fetchFrom(ctx context.Context, leader int32, replicas followed) {
	link := m.Node.Link(leader)
	defer link.Close()
	var all []*copying
	for r := range replicas {
		all = append(all, &copying{replica: r, ask: ask{id: r.ID}})
	}
	warnings := rate.Sometimes{Interval: time.Minute}
	for answeredAt := time.Now(); ctx.Err() == nil; {
		err := m.fetch(ctx, link, all)
		if err == nil {
			answeredAt = time.Now()
			continue
		}
		if time.Since(answeredAt) > quietFailures && ctx.Err() == nil {
			warnings.Do(func() { m.Logger.Warn("cannot copy from a leader", "leader", leader, "error", err) })
		}
		select {
		case <-time.After(fetchRetryGap):
		case <-ctx.Done():
		}
	}
}

// copying is one replica's part in a fetcher's work.
type copying struct {
	replica *replica.Replica
	ask
	asking bool // it has a position
}

// fetch asks for what follows the durable end of each log. So each fetch is the proof for the last.
func (m *Mirror) fetch(ctx context.Context, link *peer.Link, all []*copying) error {
	var work errgroup.Group
	work.SetLimit(maxAtOnce)
	for _, c := range all {
		locate := func() error {
			c.at, c.asking = c.replica.Position(ctx, link.To())
			return nil
		}
		if c.asking { // its log is open, and any fsync under way
			_ = locate()
		} else {
			work.Go(locate)
		}
	}
	_ = work.Wait()
	l := layout(peer.KindFetch)
	if m.Image().Protocol >= metadata.GroupsProtocol {
		l = layout(peer.KindDeletingFetch)
	}
	var asked []*copying
	request := kbin.AppendInt64(nil, m.Self.Epoch)
	for _, c := range all {
		if c.asking {
			asked, request = append(asked, c), l.appendAsk(request, c.ask)
		}
	}
	reply, err := link.Exchange(ctx, peer.Kind(l), request)
	if err != nil {
		return err
	}
	err = l.readReply(reply, len(asked), func(place int, answer replication.Answer, batches []records.Batch) {
		c := asked[place]
		if answer.Kind == replication.Copy {
			c.highWatermark = min(answer.Offset, c.at.End)
		}
		work.Go(func() error {
			c.replica.Follow(c.at, answer, batches)
			return nil
		})
	})
	return errors.Join(err, work.Wait())
}
