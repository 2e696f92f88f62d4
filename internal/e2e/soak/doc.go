// Package soak holds the test that runs everything at once for a long time. Numbered lines go from rotating files and
// syslog connections through two shippers into three brokers, whose retention deletes them again. Two groups with
// changing members read them, a producer rewrites a compacted topic, another sends large requests, and faults
// follow one another. Nothing may be lost, and heap, resident memory, goroutines, descriptors and disk must level off.
// It runs on Linux.
//
// A process that is killed forgets its leaks. So one shipper and one broker, the survivors, are only paused, reloaded
// and left without their peers.
//
// The soak needs the build tag "soak", and -soaktime sets its length. The tests of its checks need no tag.
// MILLRACE_SEED repeats a run's choices, but not the scheduling of the processes.
package soak
