package main

import (
	"path/filepath"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
)

// brokerSettings is the broker block. It lives here because the broker knows nothing of pipelines.
type brokerSettings struct {
	ID           int32             `hcl:"id"`
	Listen       string            `hcl:"listen"`
	Advertise    string            `hcl:"advertise"`
	MinFreeSpace *component.Size   `hcl:"min_free_space"`
	Config       map[string]string `hcl:"config"`
}

func newBrokerSettings() component.Opener[pipelines.Broker] { return &brokerSettings{ID: 1} }

func (s *brokerSettings) config() broker.Config {
	return broker.Config{
		ID: s.ID, Listen: s.Listen, Advertise: s.Advertise,
		MinFreeSpace: (*int64)(s.MinFreeSpace), Properties: s.Config,
	}
}

func (s *brokerSettings) Check(c component.Checker) {
	s.config().Check(func(attribute, message string, warning bool) {
		if warning {
			c.Warnf(attribute, "%s", message)
		} else {
			c.Errorf(attribute, "%s", message)
		}
	})
}

func (s *brokerSettings) Open(env component.Env) (pipelines.Broker, error) {
	config := s.config()
	config.DataDir, config.Logger = env.StateDir, env.Log
	if config.MinFreeSpace == nil {
		_, total, err := durable.Space(filepath.Dir(env.StateDir))
		if err != nil {
			return nil, err
		}
		config.MinFreeSpace = new(durable.DefaultFloor(total))
	}
	started, err := broker.Start(config)
	return runningBroker{started, *config.MinFreeSpace}, err
}

type runningBroker struct {
	*broker.Broker
	minFreeSpace int64
}

func (b runningBroker) ReservedBytes() int64 { return b.minFreeSpace }
