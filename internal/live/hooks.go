package live

import "context"

// Hooks let the agent follow a run. They travel in its context, which keeps this package out of the exported API.
type Hooks struct {
	// Watch, if set, is called once the data directory is locked, before anything opens. stop, if not nil, is
	// called after all has closed, before the lock is released.
	Watch func(Pipeline) (stop func())
	// OnPhase, if set, is told of each phase after Starting, one at a time. It must not block.
	OnPhase func(Phase)
}

type hooksKey struct{}

// WithHooks returns a context for a run.
func WithHooks(ctx context.Context, hooks Hooks) context.Context {
	return context.WithValue(ctx, hooksKey{}, hooks)
}

// HooksOf returns what WithHooks was given, or none.
func HooksOf(ctx context.Context) Hooks {
	hooks, _ := ctx.Value(hooksKey{}).(Hooks)
	return hooks
}

// Watcher is a monitor that is given the pipeline, once, right after it opens.
type Watcher interface{ Watch(Pipeline) }
