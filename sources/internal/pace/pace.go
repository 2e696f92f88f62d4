// Package pace spaces out work whose cost grows with a source's files: scans, saves and checks.
package pace

import "time"

// idleFactor is how many times its own length must pass before such work is repeated.
const idleFactor = 8

// Next returns when work that has just ended, and took so long, may be done again.
func Next(took, minGap time.Duration) time.Time {
	return time.Now().Add(max(minGap, idleFactor*took))
}
