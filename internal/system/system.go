// Package system holds what several packages need, and Unix and Windows do differently.
package system

// A socket's errors, for errors.Is. Windows has other numbers for them than package syscall gives.
const (
	ErrAddressInUse = errAddressInUse
	ErrRefused      = errRefused
	ErrReset        = errReset
	// ErrBrokenConnection is what a write gives once the other end has closed.
	ErrBrokenConnection = errBrokenConnection
)
