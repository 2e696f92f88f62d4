package component

// TopicReader is the Opener of a source type that reads Kafka topics. With TopicWriter, it lets a pipeline
// refuse a loop. Both are asked after Check, also when that found errors. Nil brokers are the bundled one.
type TopicReader interface {
	ReadsFrom() (brokers []string, reads func(topic string) bool)
}

// TopicWriter is the Opener of a sink type that writes to a Kafka topic. The topic is empty if it
// depends on the event.
type TopicWriter interface {
	WritesTo() (brokers []string, topic string)
}

// Listener is the Opener of the bundled broker, which other blocks may also name by an address.
type Listener interface {
	Addresses() []string
}
