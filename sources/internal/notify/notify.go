// Package notify holds what the file sources share in their use of fsnotify.
package notify

import (
	"io"
	"sync"
	"time"
)

const closeWait = 2 * time.Second

// Close ends a notifier and waits for the goroutines that read it, or else leaves them behind. On Windows,
// fsnotify misses the request if it is reporting an error just then, such as an overflow, and never returns.
func Close(notifier io.Closer, readers *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = notifier.Close()
		readers.Wait()
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
	}
}
