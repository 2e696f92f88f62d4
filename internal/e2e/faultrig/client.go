package faultrig

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// RetryPause is how long a client waits before it tries again.
const RetryPause = 50 * time.Millisecond

// NewFranz returns a franz-go client that is quick to leave a silent broker, and to try again.
func NewFranz(addrs []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(time.Second), kgo.MetadataMinAge(RetryPause),
		kgo.RetryBackoffFn(func(int) time.Duration { return RetryPause }),
	}, options...)...)
}

// Pause sleeps, and reports whether ctx outlasted it.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
