package storage

import "os"

// AroundRenames has pause called before and after each rename of a segment, until it is called with nil.
func AroundRenames(pause func()) {
	if rename = os.Rename; pause != nil {
		rename = func(from, to string) error {
			pause()
			defer pause()
			return os.Rename(from, to)
		}
	}
}
