// Package logtools tests the tail and syslog sources against the programs that they meet on a real
// host: logrotate, logger and rsyslog. The tests have the build tag interop; run them with
// `make interop`.
package logtools
