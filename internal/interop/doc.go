// Package interop tests the real binary against other people's programs: Apache Kafka and its Java
// tools, kcat and iconv. The tests need the build tag "interop"; `make interop` runs them.
package interop
