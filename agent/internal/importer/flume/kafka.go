package flume

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const (
	becauseAvro = "Flume's Avro form of an event has no counterpart; records are bare bodies"
	keyHeader   = "key"
)

func kafkaSink(s *sink) {
	brokers := s.Require("kafka.bootstrap.servers", "brokerList", "kafka.metadata.broker.list")
	setBrokers(s.Block, brokers)
	topic, overrides, by := s.Take("kafka.topic", "topic"), s.Take("allowTopicOverride"), s.Take("topicHeader")
	name := draft.Quote(topic.Or("default-flume-topic"))
	if header := by.Or("topic"); overrides.Bool(true) && by.Fixed() {
		name = s.from.lookup(header, s.from.expand(topic, topic.Or("default-flume-topic")))
		s.warnOfLoop(topic, header, commaList(brokers.Text))
		if by.IsSet() && !s.from.mayHave(header) {
			by.Notef("no event has this header")
		}
	} else if by.IsSet() {
		by.Notef("allowTopicOverride is off")
	}
	s.Block.Set("topic", name, topic)
	address(s.Scope, s.Block, s.from)
	s.recordHeaders()
	if header := s.Take("timestampHeader"); header.IsSet() && header.Fixed() {
		header.Notef("a record has its event's time, which this header sets")
		s.from.readTime(header.Text, header)
	} else {
		s.Block.Set("timestamp", draft.Quote("now"))
	}
	if avro := s.Take("useFlumeEventFormat"); avro.Bool(false) {
		avro.Problemf(becauseAvro)
	}
	produce(s.part, s.Block, s.from, "1")
	s.Omit("flumeBatchSize kafka.flumeBatchSize batchSize kafka.batchSize", becauseBatches)
	s.Omit("serializer.class key.serializer.class kafka.serializer.class", "bodies and keys are sent as they are")
}

func (s *sink) warnOfLoop(topic draft.Value, header string, brokers []string) {
	for _, source := range s.from.feeders {
		if source.loopHeader != header || source.loopsTo == nil {
			continue
		}
		if slices.ContainsFunc(brokers, func(broker string) bool { return slices.Contains(source.loopsTo, broker) }) {
			topic.Warnf("as in Flume, the header %s sends the events of %s back to the topic that they came from, without end; "+
				"write the topic's name alone", header, source.name)
		} else {
			topic.Warnf("as in Flume, the header %s sends the events of %s to a topic named as the one that they came from", header, source.name)
		}
	}
}

// address sets the key and the partition, for a sink or a channel.
func address(s *draft.Scope, block *draft.Block, from *buffer) {
	if from.mayHave(keyHeader) {
		block.Set("key", from.lookup(keyHeader, "null"))
	}
	fixed, by := s.Take("defaultPartitionId"), s.Take("partitionIdHeader")
	partition := draft.Expr("null")
	if fixed.IsSet() {
		partition = draft.Exprf("%d", fixed.Int(0, 0, 1<<31-1))
	}
	if by.IsSet() && by.Fixed() {
		if partition = from.lookup(by.Text, partition); !from.mayHave(by.Text) {
			by.Notef("no event has this header")
		}
	}
	if partition != "null" {
		block.Set("partition", partition, fixed)
	}
}

// recordHeaders sends only those that are asked for. One that gets another name is copied at its sources.
func (s *sink) recordHeaders() {
	var sent []string
	for _, ours := range s.Sub("header.").Keys() {
		theirs := s.Take("header." + ours)
		switch s.from.read(ours); {
		case !theirs.Fixed():
			continue
		case ours == theirs.Text:
		case slices.ContainsFunc(s.from.feeders, func(f *source) bool { return !f.mayCopy(ours, theirs.Text) }):
			theirs.Problemf("events have another header of that name, so this one can't be sent under it")
			continue
		default:
			for _, f := range s.from.feeders {
				if copied := (draft.Field{Name: theirs.Text, Value: lookup(ours, "null")}); !slices.Contains(f.copies, copied) {
					f.copies = append(f.copies, copied)
				}
			}
		}
		sent = append(sent, theirs.Text)
	}
	s.Block.Set("headers", draft.Strings(sent...))
}

func (s *source) mayCopy(from, to string) bool {
	return !s.has[to] && !slices.ContainsFunc(s.copies, func(f draft.Field) bool { return f.Name == to && f.Value != lookup(from, "null") })
}

func kafkaSource(s *source) {
	in := s.open("kafka", "", "topic", "partition", "offset", keyHeader)
	brokers := s.Take("kafka.bootstrap.servers")
	if !brokers.IsSet() && s.Peek("zookeeperConnect").IsSet() {
		brokers = s.Take("zookeeperConnect")
		brokers.Problemf("ZooKeeper is not asked for the brokers; write their addresses in brokers")
		in.Set("brokers", "[]", brokers)
	} else {
		setBrokers(in.Block, s.Require("kafka.bootstrap.servers"))
	}
	if regex := s.Take("kafka.topics.regex"); regex.IsSet() {
		if pattern := regexOf(regex, regex.Text); pattern != nil {
			in.Set("topic_regex", draft.Quote(pattern.String()), regex)
		}
		s.Omit("kafka.topics topic", "the pattern takes its place")
	} else {
		topics := s.Require("kafka.topics", "topic")
		in.Set("topics", listOf(topics.Text), topics)
	}
	consume(s.part, in.Block, "latest")
	if avro := s.Take("useFlumeEventFormat"); avro.Bool(false) {
		avro.Problemf(becauseAvro)
	}
	s.dated, s.recordHeaders = true, true
	s.offer(timestampHeader, eventMillis)
	for _, name := range []string{"partition", "offset", keyHeader} {
		s.give(name, header(name))
	}
	if wanted, name := s.Take("setTopicHeader"), s.Take("topicHeader"); wanted.Bool(true) && name.Fixed() {
		s.loopHeader, s.loopsTo = name.Or("topic"), commaList(brokers.Text)
		s.give(s.loopHeader, header("topic"))
	} else if wanted.Notef("no sink is steered by the topic that was read"); name.IsSet() {
		name.Notef("setTopicHeader is off")
	}
	for _, ours := range s.Sub("header.").Keys() {
		if theirs := s.Take("header." + ours); theirs.Fixed() {
			s.give(ours, lookup(theirs.Text, "null"))
			s.isTime[ours] = false
		}
	}
}

// kafkaChannel becomes a sink to the topic for the sources, and a source from it for the sinks.
func (a *agent) kafkaChannel(p part) *channel {
	fed, drained := a.uses("sources", "channels", p.name), a.uses("sinks", "channel", p.name)
	avro := p.Take("parseAsFlumeEvent")
	if avro.Bool(true) && fed && drained {
		p.kind.Hidden().Warnf("a wal channel stands in for the topic, whose records are in Flume's Avro form: drain it before stopping Flume. " +
			"Others who read the topic get nothing more")
		p.Abandon("the topic is not used")
		b := a.newBuffer(p.Block, "wal", p.name)
		return &channel{in: b, out: b, connect: func() {}}
	} else if avro.Bool(true) {
		avro.Problemf("%s, as with parseAsFlumeEvent = false", becauseAvro)
	}
	p.Omit("pollTimeout kafka.pollTimeout timeout capacity transactionCapacity keep-alive", "the topic is read and written as its brokers allow")
	brokers, topic := p.Require("kafka.bootstrap.servers", "brokerList", "kafka.metadata.broker.list"), p.Take("kafka.topic", "topic")
	name := topic.Or("flume-channel")
	c := &channel{in: &buffer{}, out: &buffer{}, connect: func() {}}
	block := p.Block
	if fed || !drained {
		p.kind.Hidden().Notef("the sources reach the topic through a wal channel and a sink")
		c.in = a.newBuffer(block, "wal", p.name)
		producer := p.Block.Follow("sink", "kafka", a.blockName("sink", p.name)).Set("channel", c.in.ref)
		c.connect = func() {
			setBrokers(producer, brokers)
			producer.Set("topic", draft.Quote(name), topic)
			address(p.Scope, producer, c.in)
			produce(p, producer.Set("headers", "[]").Set("timestamp", draft.Quote("now")), c.in, "all")
		}
	} else {
		p.Omit("kafka.producer.* defaultPartitionId partitionIdHeader", "no source writes to the topic")
	}
	if !drained {
		p.Omit("kafka.consumer.* groupId readSmallestOffset zookeeperConnect migrateZookeeperOffsets", "no sink reads the topic")
		p.Sub("kafka.").Omit(oldTuning+" auto.offset.reset", "no sink reads the topic")
		return c
	}
	p.kind.Hidden().Notef("the sinks get the topic's records through a source and a memory channel")
	if fed {
		block = p.Block.Follow("")
	}
	c.out = a.topicReader(p, block, brokers, name)
	return c
}

func (a *agent) topicReader(p part, block *draft.Block, brokers draft.Value, topic string) *buffer {
	s := a.newSource(p)
	s.inlets = []*inlet{{Block: block.Head("source", "kafka", a.blockName("source", p.name+"_topic"))}}
	setBrokers(block, brokers)
	block.Set("topics", draft.Strings(topic))
	consume(p, block, "earliest")
	s.dated, s.recordHeaders = true, true
	s.give(keyHeader, header(keyHeader))
	out := a.newBuffer(p.Block.Follow(""), "memory", p.name+"_read")
	s.channels, out.feeders = refs([]*buffer{out}), []*source{s}
	return out
}

// uses reports whether a listed source or sink names a channel.
func (a *agent) uses(kind, key, channel string) bool {
	return slices.ContainsFunc(strings.Fields(a.Peek(kind).Text), func(name string) bool {
		return slices.Contains(strings.Fields(a.Peek(kind+"."+name+"."+key).Text), channel)
	})
}
