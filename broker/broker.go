// Package broker is a Kafka-protocol broker that runs inside another program. What it acknowledges
// with acks=all, and what a consumer has read, survives a power cut. See docs/broker.md.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/millrace/millrace/broker/internal/api"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/identity"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
)

// The folders of a data directory.
const (
	controllerFolder = "controller"
	topicsFolder     = "topics"
)

// Broker is a running broker.
type Broker struct {
	addr     string
	stops    []func() error // of its parts, in the order in which they started
	stopOnce sync.Once
	stopErr  error
}

// Start returns once the broker serves clients.
func Start(config Config) (*Broker, error) {
	if err := config.refusals(); err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	// The port comes first, so that a broker that cannot have it leaves the data alone.
	listener, err := net.Listen("tcp", config.listen())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("start the broker: another program listens on %s; stop it, or set listen to another port: %w", config.listen(), syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	b := new(Broker)
	if err := b.start(config, listener); err != nil {
		return nil, fmt.Errorf("start the broker: %w", errors.Join(err, b.Close(), listener.Close()))
	}
	return b, nil
}

// Addr returns an address at which a client on this host reaches the broker.
func (b *Broker) Addr() string { return b.addr }

// Close answers the requests that have been read, makes all that was written durable, and stops.
// Further calls return the same result.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() {
		for _, stop := range slices.Backward(b.stops) {
			b.stopErr = errors.Join(b.stopErr, stop())
		}
	})
	return b.stopErr
}

func (b *Broker) start(config Config, listener net.Listener) error {
	bound := listener.Addr().(*net.TCPAddr)
	if b.addr = bound.String(); bound.IP.IsUnspecified() {
		b.addr = address{"127.0.0.1", bound.Port}.String()
	}
	advertised, err := config.advertised(bound.Port)
	if err != nil {
		return err
	}
	parts := api.Config{
		BrokerID: config.ID, Listen: bound.String(), Advertise: advertised.String(),
		Inspector: records.NewInspector(), Logger: config.Logger,
	}
	parts.Settings, _ = settings.ParseBroker(config.Properties)
	self := metadata.Broker{ID: config.ID, Host: advertised.host, Port: int32(advertised.port), Rack: parts.Settings.Rack}
	if parts.Controller, err = b.join(config, self); err != nil {
		return err
	}
	parts.Replicas, err = replica.NewManager(replica.Config{
		Dir: filepath.Join(config.DataDir, topicsFolder), MinFreeSpace: config.MinFreeSpace,
		Settings: parts.Settings, Inspector: parts.Inspector, Logger: config.Logger,
	})
	if err != nil {
		return err
	}
	parts.Controller.Watch(parts.Replicas.Apply)
	b.stops = append(b.stops, parts.Replicas.Close, serve(listener, parts).Close)
	config.Logger.Info("the broker is serving", "id", config.ID, "listen", parts.Listen, "advertise", parts.Advertise)
	return nil
}

// join starts the controller and registers this start of the broker with it.
func (b *Broker) join(config Config, self metadata.Broker) (*controller.Controller, error) {
	id, err := identity.Claim(config.DataDir, config.ID, controllerFolder, topicsFolder)
	if err != nil {
		return nil, err
	}
	member, err := controller.Open(controller.Config{
		Dir: filepath.Join(config.DataDir, controllerFolder), BrokerID: config.ID,
		Bootstrap: id.ClusterID == "", Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	b.stops = append(b.stops, member.Close)
	self.DirectoryID = id.DirectoryID
	image, err := member.Register(self)
	if err != nil {
		return nil, err
	}
	return member, id.Join(config.DataDir, image.ClusterID)
}

func serve(listener net.Listener, parts api.Config) *server.Server {
	return server.Serve(listener, server.Config{
		Handler:         api.NewService(parts).Handle,
		MaxRequestBytes: parts.Settings.MaxRequestBytes,
		QueuedBytes:     parts.Settings.QueuedRequestBytes,
		MaxConnections:  parts.Settings.MaxConnections,
		IdleTimeout:     time.Duration(min(parts.Settings.ConnectionIdleMs, math.MaxInt32)) * time.Millisecond,
		Logger:          parts.Logger,
	})
}
