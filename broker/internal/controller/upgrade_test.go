package controller

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/internal/testrig"
)

// member is what a broker keeps from one release to the next.
type member struct {
	id      int32
	dir     string
	members map[int32]string
	running *Controller
}

// start returns the result of joining.
func (m *member) start(t *testing.T, speaks metadata.Versions) <-chan error {
	logger := slog.New(slog.DiscardHandler)
	node, err := peer.New(peer.Config{ID: m.id, DirectoryID: uuid.UUID{1, byte(m.id)}, Members: m.members, Protocols: speaks, Logger: logger})
	must(t, err)
	listener, err := net.Listen("tcp", m.members[m.id])
	must(t, err)
	c, err := Open(Config{Dir: m.dir, Node: node, Listener: listener, SessionTimeout: time.Minute, Expelled: func(err error) { t.Error(err) }, Logger: logger})
	must(t, err)
	m.running = c
	joined := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		self := metadata.Broker{ID: m.id, Host: "h", DirectoryID: node.Self().DirectoryID}
		joined <- c.Join(ctx, metadata.RegisterBroker{Broker: self}, func() {})
	}()
	return joined
}

func (m *member) stop(t *testing.T) {
	m.running.Leave()
	must(t, m.running.Close())
}

func TestALaterReleaseIsRolledInAndItsProtocolBeginsWithTheLastMember(t *testing.T) {
	old, later := metadata.Versions{Min: 1, Max: 1}, metadata.Versions{Min: 1, Max: 2}
	addrs := map[int32]string{}
	var members []*member
	for id := range int32(3) {
		port, err := testrig.ReservePort()
		must(t, err)
		defer port.Release()
		addrs[id], members = port.Addr, append(members, &member{id: id, dir: t.TempDir(), members: addrs})
	}
	for _, joined := range []<-chan error{members[0].start(t, old), members[1].start(t, old), members[2].start(t, old)} {
		must(t, <-joined)
	}
	for i, m := range members {
		m.stop(t)
		must(t, <-m.start(t, later))
		if got, want := m.running.Image().Protocol, []int{1, 1, 2}[i]; got != want {
			t.Errorf("after %d upgrades the cluster speaks version %d, want %d", i+1, got, want)
		}
	}
	members[0].stop(t)
	if err := <-members[0].start(t, old); err == nil || !strings.Contains(err.Error(), "the cluster speaks protocol version 2") {
		t.Errorf("the old release joined with %v", err)
	}
	for _, m := range members {
		must(t, m.running.Close())
	}
}
