//go:build linux && faults

package archive

const cutRounds = 100
