// Package e2e holds the tests that put the real agent through kills, power cuts, damaged files and
// full disks, and then count numbered lines. They run on Linux.
//
// The build tag "faults" runs many more rounds. A randomised test logs its seed, and MILLRACE_SEED
// repeats it. That fixes the input and the faults, but not the scheduling of the processes.
package e2e
