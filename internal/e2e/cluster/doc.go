// Package cluster holds the tests that put three real brokers through kills, pauses, power cuts,
// damaged and full disks and a broken network, under real clients. They run on Linux.
//
// A nemesis applies the faults. The clients write all that they are told into a history, which a
// checker then holds against the final logs and each broker's files. Some of them move records
// between topics in transactions, of which they abort some and abandon others; those keep a ledger.
//
// The build tag "faults" runs 200 faults in place of one of each kind, and MILLRACE_FAULTS any other
// number. MILLRACE_SEED repeats a run's faults, but not the scheduling of the processes.
package cluster
