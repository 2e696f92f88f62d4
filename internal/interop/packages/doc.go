// Package packages tests the ways of installing the agent: the deb, the rpm and the archives of `make dist`,
// and `go install`. What is installed goes into a private overlay of this system,
// which ends with the test. The tests have the build tag interop; run them with `make interop`.
package packages
