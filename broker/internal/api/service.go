// Package api answers Kafka's requests, with one file for each API. table.go lists them.
package api

import (
	"crypto/x509"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/buffer"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/transactor"
)

// fetchMemoryBytes is the limit on the records of all fetch replies that are not yet sent.
const fetchMemoryBytes = 96 << 20

// Clients choose how often they are denied, so the log takes only so many.
const (
	denialsPerSecond = 2
	denialsAtOnce    = 100
)

// Config holds the parts of the broker that requests act on.
type Config struct {
	BrokerID          int32
	Listen, Advertise string           // as Kafka's listeners and advertised.listeners
	Doors             map[string]Door  // by listener
	Policy            *acl.Policy      // nil allows everything
	Settings          *settings.Broker // at the start; Replicas has those in force
	Controller        *controller.Controller
	Replicas          *replica.Manager
	Groups            *coordinator.Coordinator
	Transactions      *transactor.Coordinator
	Inspector         *records.Inspector
	Logger            *slog.Logger
}

// Door is how one listener learns who its clients are.
type Door struct {
	Realm  *login.Realm // nil without SASL
	UserOf func(*x509.Certificate) string
}

// Service holds what the sessions share. It is safe for concurrent use.
type Service struct {
	Config
	// FailedLogins and Denials count from the start.
	FailedLogins, Denials atomic.Int64

	endpoints   []endpoint
	fetchMemory *buffer.Pool
	denialLog   *rate.Limiter
	topicIDs    topicIndex
	altering    sync.Mutex // held while properties are changed, so that only other brokers can come between
}

// NewService returns a Service.
func NewService(config Config) *Service {
	return &Service{Config: config, endpoints: endpoints(), fetchMemory: buffer.NewPool(fetchMemoryBytes), denialLog: rate.NewLimiter(denialsPerSecond, denialsAtOnce)}
}
