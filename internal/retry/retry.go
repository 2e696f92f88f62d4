// Package retry paces the attempts at work that is never given up.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// NewBackOff returns waits that double from 50 ms to 2 s, each varied by half so that a fleet of
// agents does not return to a broker in step.
func NewBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 2 * time.Second,
		Multiplier: 2, RandomizationFactor: 0.5,
	}
}

// Forever calls attempt until it succeeds, and at least once. An error means that ctx ended.
func Forever(ctx context.Context, attempt func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() },
		backoff.WithBackOff(NewBackOff()), backoff.WithMaxElapsedTime(0))
	return err
}
