package controller

import (
	"log/slog"
	"testing"

	"github.com/millrace/millrace/broker/internal/peer"
)

// The cluster that a wiped broker has left could otherwise put its own log in place of the founder's.
func TestAFounderTakesNoPartnerWhileItsRaftStarts(t *testing.T) {
	logger, dir := slog.New(slog.DiscardHandler), t.TempDir()
	node, err := peer.New(peer.Config{ID: 1, Protocols: Protocols, Logger: logger})
	must(t, err)
	c, err := Open(Config{Dir: dir, Node: node, Logger: logger})
	must(t, err)
	c.stores, err = createStores(dir, 1, 0, logger)
	must(t, err)
	if c.checkPartner(peer.Greeting{ID: 2, Standing: peer.Standing{ClusterID: "earlier", Members: 3, Controller: true, Index: 9}}) == nil {
		t.Error("the controller of another cluster may speak with Raft")
	}
	must(t, c.Close())
}
