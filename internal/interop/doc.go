// Package interop tests the agent binary against other people's Kafka software: Apache Kafka, its
// Java tools, and kcat. The tests have the build tag interop; run them with `make interop`.
package interop
