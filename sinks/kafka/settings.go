// Package kafka is the sink that sends events to Kafka topics.
//
// It fills record batches itself and hands them to Sarama's Broker.AsyncProduce, which costs a
// fraction of Sarama's own producer. So partitioning, sequences, resends and leader changes are here:
//
//	intake ──parcel──▶ producer ──request──▶ link ──▶ broker
//	                      ▲ ◀──────reply────────┘
//
// The producer is one goroutine that owns all state. The intake, each link, and errands such as a
// lookup, a dead letter or a commit run beside it, and report to it over channels.
//
// Under exactly once, a producer lasts for one epoch of the transactional id. Whatever leaves a
// transaction in doubt ends it, and the next one goes on from the position that Kafka has committed.
package kafka

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/format"
)

// Type returns the "kafka" sink type.
func Type() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name: "kafka",
		Settings: func() component.Opener[component.Sink] {
			return &settings{
				Settings: format.Settings{Format: format.Text}, Acks: acks(sarama.WaitForAll),
				BatchSize: 512 << 10, Linger: 5 * time.Millisecond, Delivery: atLeastOnce, Timestamp: "event",
				TransactionTimeout: time.Minute, MaxTopics: 1000, MaxWaitingSize: 256 << 20,
			}
		},
	}
}

type settings struct {
	format.Settings
	kafkaclient.Endpoint
	Topic       component.Text          `hcl:"topic,required"`
	Key         component.Text          `hcl:"key"`
	Partition   component.Int           `hcl:"partition" min:"0" max:"2147483647"`
	Headers     []string                `hcl:"headers"`
	Timestamp   string                  `hcl:"timestamp" oneof:"event,now"`
	Acks        acks                    `hcl:"acks" oneof:"all,-1,1,0"`
	Compression sarama.CompressionCodec `hcl:"compression" oneof:"none,gzip,snappy,lz4,zstd"`
	BatchSize   component.Size          `hcl:"batch_size" min:"1KiB" max:"16MiB"`
	Linger      time.Duration           `hcl:"linger" max:"1m"`
	RateLimit   component.Size          `hcl:"rate_limit" min:"1KiB"`
	Delivery    string                  `hcl:"delivery" oneof:"at_least_once,exactly_once"`

	PositionTopic      string         `hcl:"position_topic"`
	TransactionTimeout time.Duration  `hcl:"transaction_timeout" min:"1s" max:"1h"`
	MaxTopics          int            `hcl:"max_topics" min:"1" max:"100000"`
	MaxWaitingSize     component.Size `hcl:"max_waiting_size" min:"64KiB"`
}

const (
	atLeastOnce = "at_least_once"
	exactlyOnce = "exactly_once"
	// minTransactionBytes is what must be able to pass within a transaction's timeout: a few of the channel's batches.
	minTransactionBytes = 2 << 20
)

type acks sarama.RequiredAcks

func (a *acks) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.Replace(string(text), "all", "-1", 1))
	*a = acks(n)
	return err
}

func (s *settings) idempotent() bool { return s.Acks == acks(sarama.WaitForAll) }

func (s *settings) WritesTo() (brokers []string, topic string) { return s.Brokers, s.fixedTopic() }

func (s *settings) ExactlyOnce() bool { return s.Delivery == exactlyOnce }

// fixedTopic is empty if the topic depends on the event.
func (s *settings) fixedTopic() string {
	if s.Topic != nil {
		if name, fixed := s.Topic.Constant(); fixed {
			return name
		}
	}
	return ""
}

func (s *settings) topicVaries() bool {
	if s.Topic == nil {
		return false
	}
	_, fixed := s.Topic.Constant()
	return !fixed
}

// checkTopic refuses a name that the sink can never write to.
func checkTopic(name string) error {
	if kafkaclient.IsInternal(name) {
		return fmt.Errorf("%q is the brokers' own topic", name)
	}
	return kafkaclient.CheckTopic(name)
}

func (s *settings) Check(c component.Checker) {
	if err := checkTopic(s.fixedTopic()); err != nil && !s.topicVaries() {
		c.Errorf("topic", "%v", err)
	} else if s.topicVaries() {
		s.checkFixedText(c)
	}
	s.CheckEndpoint(c, "send to")
	if s.ExactlyOnce() {
		s.checkExactlyOnce(c)
		return
	}
	if s.PositionTopic != "" {
		c.Warnf("position_topic", "this has no effect without delivery = %q", exactlyOnce)
	}
	if !s.idempotent() {
		c.Warnf("acks", `with acks = %d, events are lost when a broker fails, and may be repeated; "all" keeps them`, s.Acks)
	}
}

// checkFixedText tries the topic on an empty event, whose name has only what the pipeline file puts there.
func (s *settings) checkFixedText(c component.Checker) {
	b := event.New("")
	defer b.Release()
	b.Append(nil, time.Now(), event.Range{})
	// The prefix stands for the event's part, without which a name may well be empty.
	if name, err := s.Topic.Append(nil, b, 0); err == nil && kafkaclient.CheckTopic("x"+string(name)) != nil {
		c.Warnf("topic", "for an empty event, %v; an event with such a topic becomes a dead letter", kafkaclient.CheckTopic(string(name)))
	}
}

func (s *settings) checkExactlyOnce(c component.Checker) {
	if !s.idempotent() {
		c.Errorf("acks", `exactly_once needs acks = "all": with %d, a broker that fails loses what it has acknowledged`, s.Acks)
	}
	if s.PositionTopic == "" && s.topicVaries() {
		c.Errorf("position_topic", "exactly_once keeps its position as a group offset on one topic, and here the topic depends on the event: "+
			"set position_topic to any topic that will stay; no record is written to it")
	} else if err := checkTopic(s.PositionTopic); err != nil && s.PositionTopic != "" {
		c.Errorf("position_topic", "%v", err)
	}
	if s.RateLimit > 0 && float64(s.RateLimit)*s.TransactionTimeout.Seconds() < minTransactionBytes {
		c.Errorf("rate_limit", "a transaction must be able to carry %v, and at this rate it would time out first: "+
			"raise rate_limit, or transaction_timeout, which is %v", component.Size(minTransactionBytes), s.TransactionTimeout)
	}
}
