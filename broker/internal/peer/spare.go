package peer

import "time"

// A buffer is kept for the next frame, but neither one huge frame nor a burst that is over may pin it.
const (
	alwaysKeptBytes = 256 << 10
	maxKeptBytes    = 16 << 20
	keptUnneeded    = time.Second
)

// spare is the buffer of one direction of a connection.
type spare struct {
	bytes    []byte
	neededAt time.Time // when a frame last filled a good part of it
}

// keep takes note of a frame, and keeps its buffer if that is worth the memory.
func (s *spare) keep(frame []byte, now time.Time) {
	if cap(frame) <= max(alwaysKeptBytes, 4*len(frame)) {
		s.neededAt = now
	}
	if s.bytes = frame; cap(frame) > maxKeptBytes || now.Sub(s.neededAt) > keptUnneeded {
		s.bytes = nil
	}
}
