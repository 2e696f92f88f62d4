// Package kafka is the sink that sends events to a Kafka topic.
//
// It fills record batches itself and hands them to Sarama's Broker.AsyncProduce, which costs a
// fraction of Sarama's own producer. So partitioning, sequences, resends and leader changes are here:
//
//	intake ──parcel──▶ producer ──request──▶ link ──▶ broker
//	                      ▲ ◀──────reply────────┘
//
// The producer is one goroutine that owns all state. The intake, each link, a metadata lookup and
// each dead letter run beside it, and report to it over channels.
package kafka

import (
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/format"
)

// Type returns the "kafka" sink type.
func Type() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name: "kafka",
		Settings: func() component.Opener[component.Sink] {
			return &settings{
				Settings: format.Settings{Format: format.Text}, Acks: acks(sarama.WaitForAll),
				BatchSize: 512 << 10, Linger: 5 * time.Millisecond,
			}
		},
	}
}

type settings struct {
	format.Settings
	Brokers     []string                `hcl:"brokers"`
	Topic       string                  `hcl:"topic,required"`
	Key         component.Text          `hcl:"key"`
	Partition   *int32                  `hcl:"partition" min:"0"`
	Headers     []string                `hcl:"headers"`
	Acks        acks                    `hcl:"acks" oneof:"all,-1,1,0"`
	Compression sarama.CompressionCodec `hcl:"compression" oneof:"none,gzip,snappy,lz4,zstd"`
	BatchSize   component.Size          `hcl:"batch_size" min:"1KiB" max:"16MiB"`
	Linger      time.Duration           `hcl:"linger" max:"1m"`
	RateLimit   component.Size          `hcl:"rate_limit" min:"1KiB"`
	Delivery    string                  `hcl:"delivery" oneof:"at_least_once"`
}

type acks sarama.RequiredAcks

func (a *acks) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.Replace(string(text), "all", "-1", 1))
	*a = acks(n)
	return err
}

func (s *settings) idempotent() bool { return s.Acks == acks(sarama.WaitForAll) }

func (s *settings) WritesTo() (brokers []string, topic string) { return s.Brokers, s.Topic }

func (s *settings) Check(c component.Checker) {
	if err := kafkaclient.CheckTopic(s.Topic); err != nil {
		c.Errorf("topic", "%v", err)
	}
	switch {
	case s.Brokers == nil && !c.HasBroker():
		c.Errorf("brokers", `there is no broker to send to: set brokers = ["host:9092"], or add a broker {} block`)
	case s.Brokers != nil && len(s.Brokers) == 0:
		c.Errorf("brokers", "list at least one broker, or leave brokers out to use the bundled one")
	}
	for _, address := range s.Brokers {
		if err := kafkaclient.CheckAddress(address); err != nil {
			c.Errorf("brokers", "%v", err)
		}
	}
	if !s.idempotent() {
		c.Warnf("acks", `with acks = %d, events are lost when a broker fails, and may be repeated; "all" keeps them`, s.Acks)
	}
}

func (s *settings) Open(env component.Env) (component.Sink, error) {
	opened := *s
	if opened.Brokers == nil {
		opened.Brokers = []string{env.Broker}
	}
	return sink{&opened, env}, nil
}

type sink struct {
	*settings
	env component.Env
}
