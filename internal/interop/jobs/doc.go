// Package jobs runs the jobs of examples/stream-processors, and Kafka Connect, against the bundled broker.
// The tests need the build tag "interop"; `make interop` runs them.
package jobs
