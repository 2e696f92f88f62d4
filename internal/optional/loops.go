package optional

// FileReader is the Opener of a source type that reads files. With FileWriter, it lets a pipeline refuse
// a loop. Both are asked after Check, also when that found errors. Paths are absolute and clean.
type FileReader interface {
	// ReadsFile reports whether a file would be read if it appeared at the path.
	ReadsFile(path string) bool
}

// FileWriter is the Opener of a sink type that writes files.
type FileWriter interface {
	// SamplePaths returns some of the paths that its files can have.
	SamplePaths() []string
}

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
