package notify

import (
	"sync"
	"testing"
	"testing/synctest"
)

type stuck chan struct{}

func (s stuck) Close() error {
	<-s
	return nil
}

// synctest fails the test if Close waits for ever.
func TestANotifierThatNeverClosesIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		notifier := make(stuck)
		defer close(notifier)
		Close(notifier, new(sync.WaitGroup))
	})
}
