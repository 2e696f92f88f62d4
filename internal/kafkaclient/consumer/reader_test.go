package consumer

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func TestMetadataFromBeforeWhatWasReadIsSoughtElsewhere(t *testing.T) {
	t.Parallel()
	running := guardtest.Start(t, broker.Config{})
	agenttest.CreateTopic(t, running.Addr(), "t", 1, 1, nil)
	var askedSecond atomic.Bool
	cluster := kafkaclient.Bundled(func(ctx context.Context, addr string) (net.Conn, error) {
		if addr == "second:9092" {
			askedSecond.Store(true)
		}
		return running.Dial(ctx, running.Addr())
	}).Cluster([]string{"first:9092", "second:9092"}, nil)
	defer cluster.Close()
	layout, err := cluster.Layout(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	p := kafkaclient.Partition{Topic: "t"}
	c := &Consumer{config: Config{Topics: []string{"t"}, FetchBytes: 1 << 20}, cluster: cluster, troubles: newTroubles(func(string, error) {})}
	c.session = &session{shape: shapeOf(layout, c.config.wants), cursors: map[kafkaclient.Partition]*cursor{}}
	c.session.cursors[p] = c.place(p, "", position{1, layout.Epoch(p) + 1})
	r := newReader(c)
	defer r.cluster.Close()
	defer r.halt()
	for range 2 {
		if changed, err := r.scan(t.Context()); changed || err != nil {
			t.Fatal(changed, err)
		}
	}
	if !askedSecond.Load() {
		t.Error("only the broker that is behind was asked")
	}
}
