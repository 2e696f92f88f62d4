package mirror

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/replication"
)

const (
	fetchRetryGap = 50 * time.Millisecond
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
	told := map[*replica.Replica]int64{}
	warnings := rate.Sometimes{Interval: time.Minute}
	for answeredAt := time.Now(); ctx.Err() == nil; {
		idle, err := m.fetch(ctx, link, replicas, told)
		if err == nil {
			answeredAt = time.Now()
		} else if time.Since(answeredAt) > quietFailures && ctx.Err() == nil {
			warnings.Do(func() { m.Logger.Warn("cannot copy from a leader", "leader", leader, "error", err) })
		}
		if idle {
			select {
			case <-time.After(fetchRetryGap):
			case <-ctx.Done():
			}
		}
	}
}

// fetch asks for what follows the durable end of each log. So each fetch is the proof for the last.
// told holds the high watermarks. idle says that it would be no use to fetch again at once.
func (m *Mirror) fetch(ctx context.Context, link *peer.Link, replicas followed, told map[*replica.Replica]int64) (idle bool, err error) {
	var askers []*replica.Replica
	var positions []replication.Position
	request := kbin.AppendInt64(nil, m.Self.Epoch)
	for r := range replicas {
		if at, ok := r.Position(ctx, link.To()); ok {
			askers, positions = append(askers, r), append(positions, at)
			request = ask{r.ID, at, told[r]}.appendTo(request)
		} else if ctx.Err() != nil {
			return true, nil
		}
	}
	reply, err := link.Exchange(ctx, peer.KindFetch, request)
	if err != nil {
		return true, err
	}
	err = readReply(reply, len(askers), func(place int, answer replication.Answer, batches []records.Batch) {
		if answer.Kind == replication.Copy {
			told[askers[place]] = min(answer.Offset, positions[place].End)
		}
		askers[place].Follow(positions[place], answer, batches)
	})
	return err != nil, err
}
