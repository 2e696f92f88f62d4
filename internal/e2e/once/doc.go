// Package once holds the test of exactly once. Numbered lines go from rotating files and a spool directory through
// two channels to topics, and from one of those through a second agent to another, while the agents and the brokers
// are killed at random, some agents by a power cut. A read_committed consumer must then get each line once. It runs
// on Linux.
//
// The build tag "faults" makes 200 kills among three brokers, and "interop" adds the same against Apache Kafka.
// MILLRACE_FAULTS sets another number. MILLRACE_SEED repeats a run's choices, but not the scheduling of the processes.
package once
