package broker

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/broker/internal/api"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/disks"
	"github.com/millrace/millrace/broker/internal/identity"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/mirror"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/statetopic"
	"github.com/millrace/millrace/broker/internal/transactor"
)

const (
	controllerFolder = "controller"

	// lingerFor is how long a broker answers after it has handed over, so that its clients hear where
	// to go instead of losing their connections with requests in flight.
	lingerFor = 250 * time.Millisecond
)

// assembly starts a broker's parts. Each adds itself to Broker.stops.
type assembly struct {
	*Broker
	config Config

	parts      api.Config
	ports      []server.Listener
	advertised map[string]metadata.Address // by listener
	identity   identity.Identity
	disks      *disks.Set
	node       *peer.Node
	server     *server.Server
	service    *api.Service
	ready      chan struct{} // closed when the broker has joined, and service is set

	mainListen, mainAdvertise string
}

// open does all that needs no other broker. The ports come first, so that a broker that cannot have
// them leaves the data alone.
func (a *assembly) open() (err error) {
	c := a.config
	a.parts = api.Config{BrokerID: c.ID, Inspector: records.NewInspector(), Logger: c.Logger}
	a.parts.Settings, _ = settings.ParseBroker(c.Properties)
	if err := a.listenForClients(); err != nil {
		return err
	}
	var members net.Listener
	if len(c.Members) > 0 {
		advice := fmt.Sprintf("check that this is broker %d and that no other has that id, or set listen in the cluster block", c.ID)
		if members, err = a.listen(c.clusterListen(), advice); err != nil {
			return err
		}
	}
	if a.identity, err = identity.Claim(c.DataDir, c.ID, controllerFolder, disks.DefaultFolder); err != nil {
		return err
	}
	if a.disks, err = disks.Inspect(c.DataDir, a.identity, a.parts.Settings.LogDirs); err != nil {
		return err
	}
	a.stops = append(a.stops, a.disks.Close)
	if err := a.openController(members); err != nil {
		return err
	}
	if err := a.disks.Claim(); err != nil {
		return err
	}
	a.openServer()
	return nil
}

func (a *assembly) openController(listener net.Listener) (err error) {
	c, s := a.config, a.parts.Settings
	a.node, err = peer.New(peer.Config{
		ID: c.ID, DirectoryID: a.identity.DirectoryID, Members: c.Members, Secret: c.Secret, Protocols: controller.Protocols, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	defaults := s.Topic(nil)
	config := controller.Config{
		Dir: filepath.Join(c.DataDir, controllerFolder), ClusterID: a.identity.ClusterID, Node: a.node, Listener: listener,
		Defaults:       metadata.Defaults{MinISR: int(defaults.MinInSyncReplicas), UncleanElection: defaults.UncleanElection},
		SessionTimeout: time.Duration(s.SessionTimeoutMs) * time.Millisecond,
		Expelled:       a.fail, Logger: c.Logger,
	}
	if s.AutoRebalance {
		config.RebalanceEvery = time.Duration(s.RebalanceSeconds) * time.Second
	}
	if a.parts.Controller, err = controller.Open(config); err != nil {
		return err
	}
	a.stops = append(a.stops, a.parts.Controller.Close)
	return nil
}

func (a *assembly) openServer() {
	s := a.parts.Settings
	a.ready = make(chan struct{})
	a.server = server.Serve(a.ports, server.Config{
		Open:            func(client server.Client) server.Session { return a.service.Open(client) },
		Ready:           a.ready,
		MaxRequestBytes: s.MaxRequestBytes, QueuedBytes: s.QueuedRequestBytes, MaxConnections: s.MaxConnections, MaxPerHost: s.MaxConnectionsPerIP,
		IdleTimeout: time.Duration(min(s.ConnectionIdleMs, math.MaxInt32)) * time.Millisecond,
		Logger:      a.config.Logger,
	})
	a.stops = append(a.stops, a.server.Close)
	a.node.HandleClients(a.server.Adopt)
	a.dial, a.stats = a.dialAsInsider, a.gatherStats
}

// join registers this start of the broker, and only then acts on the metadata.
func (a *assembly) join(ctx context.Context, waiting func()) error {
	c, member := a.config, a.parts.Controller
	further := maps.Clone(a.advertised)
	delete(further, "")
	register := metadata.RegisterBroker{Lost: a.disks.Lost, Broker: metadata.Broker{
		ID: c.ID, DirectoryID: a.identity.DirectoryID, Host: a.advertised[""].Host, Port: a.advertised[""].Port, Listeners: further, Rack: a.parts.Settings.Rack,
	}}
	if register.Lost != nil {
		c.Logger.Warn("partitions' folders are gone; they are copied again, and those with no other copy stay offline until an unclean election",
			"count", len(register.Lost), "first_topic_id", register.Lost[0].Topic, "first_partition", register.Lost[0].Index)
	}
	if err := member.Join(ctx, register, waiting); err != nil {
		return err
	}
	if err := a.identity.Join(c.DataDir, member.Image().ClusterID, a.disks.Adopt()); err != nil {
		return err
	}
	if err := a.disks.ForgetLosses(); err != nil {
		return err
	}
	if err := a.checkGuards(member.Image()); err != nil {
		return err
	}
	a.serve()
	c.Logger.Info("the broker is serving", "id", c.ID, "listen", a.mainListen, "advertise", a.mainAdvertise, "protocol", member.Image().Protocol)
	return nil
}

func (a *assembly) serve() {
	c, member := a.config, a.parts.Controller
	replicas := replica.NewManager(replica.Config{
		BrokerID: c.ID, Disks: a.disks, MinFreeSpace: c.MinFreeSpace, Settings: a.parts.Settings, Inspector: a.parts.Inspector, Logger: c.Logger,
	})
	a.parts.Replicas = replicas
	member.Watch(replicas.Apply)
	a.stops = append(a.stops, func() error {
		member.Watch(nil)
		return replicas.Close()
	})
	host := statetopic.Host{BrokerID: c.ID, Controller: member, Replicas: replicas, Logger: c.Logger}
	a.parts.Groups = coordinator.Start(host, a.parts.Settings.Groups)
	a.stops = append(a.stops, a.parts.Groups.Close)
	a.parts.Transactions = transactor.Start(host, a.node, a.parts.Settings.Transactions)
	a.stops = append(a.stops, a.parts.Transactions.Close)
	a.service = api.NewService(a.parts)
	close(a.ready)
	a.stops = append(a.stops, a.server.Close) // once more, so as to come before the replicas
	if a.node.IsAlone() {
		return
	}
	copies := mirror.Start(mirror.Config{Self: member.Session(), Node: a.node, Replicas: replicas, Propose: member.Propose, Image: member.Image, Logger: c.Logger})
	a.stops = append(a.stops, copies.Close, func() error {
		if member.Leave() {
			time.Sleep(lingerFor)
		}
		member.Watch(nil)
		replicas.StepDown()
		return nil
	})
}
