// Package api answers Kafka's requests, with one file for each API. table.go lists them.
package api

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/buffer"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/transactor"
)

// fetchMemoryBytes is the limit on the records of all fetch replies that are not yet sent.
const fetchMemoryBytes = 256 << 20

// Config holds the parts of the broker that requests act on.
type Config struct {
	BrokerID          int32
	Listen, Advertise string
	Settings          *settings.Broker // at the start; Replicas has those in force
	Controller        *controller.Controller
	Replicas          *replica.Manager
	Groups            *coordinator.Coordinator
	Transactions      *transactor.Coordinator
	Inspector         *records.Inspector
	Logger            *slog.Logger
}

// Service answers requests. It is safe for concurrent use.
type Service struct {
	Config
	endpoints   []endpoint
	fetchMemory *buffer.Pool
	altering    sync.Mutex // held while properties are changed, so that only other brokers can come between
}

// NewService returns a Service.
func NewService(config Config) *Service {
	return &Service{Config: config, endpoints: endpoints(), fetchMemory: buffer.NewPool(fetchMemoryBytes)}
}

// Handle is a server.Handler. As in Kafka, a request that cannot be read closes its connection.
func (s *Service) Handle(frame []byte, clientHost string) (server.Call, error) {
	r, ok := readHeader(frame)
	if !ok {
		return server.Call{}, errors.New("a request's header is malformed")
	}
	r.clientHost = clientHost
	call, err := s.dispatch(r)
	if err != nil {
		err = fmt.Errorf("%s (API key %d) version %d from client %.100q: %w", r.key.Name(), r.key, r.version, r.clientID, err)
	}
	return call, err
}

func (s *Service) dispatch(r request) (server.Call, error) {
	i := slices.IndexFunc(s.endpoints, func(e endpoint) bool { return e.key == r.key })
	if i < 0 {
		return server.Call{}, errors.New("this broker does not serve that API")
	}
	e := s.endpoints[i]
	if r.version < e.min || r.version > e.max {
		if r.key == kmsg.ApiVersions {
			return offerOlderVersions(r, e), nil
		}
		return server.Call{}, fmt.Errorf("this broker serves versions %d to %d", e.min, e.max)
	}
	if err := r.skipHeaderTags(); err != nil {
		return server.Call{}, err
	}
	return e.begin(s, r)
}
