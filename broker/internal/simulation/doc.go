// Package simulation holds only tests. They run the state machines of packages metadata, replication,
// partition and liveness as one cluster, on one goroutine, with a made-up disk, network and clock.
//
// A cluster is the brokers and Raft's committed log, and does nothing by itself. A script drives one
// by hand through a known fault. A world drives one from a seed, with clients, a bad network and
// random faults, and at last heals it and waits for it to recover. Either way, each partition's
// ledger checks the invariants after every step.
//
//	go test ./broker/internal/simulation                                      # 400 seeds, and the scripts
//	go test ./broker/internal/simulation -run Random -seeds 20000             # many more
//	MILLRACE_SEED=17 go test ./broker/internal/simulation -run Random -steps 500  # one again, with a longer trace
package simulation
