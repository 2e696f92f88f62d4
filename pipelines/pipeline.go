// Package pipelines builds and runs what pipeline files describe, from the components it is given.
package pipelines

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// Components are the types that pipeline files may name.
type Components struct {
	Sources      []component.Type[component.Source]
	Interceptors []component.Type[component.Interceptor]
	Channels     []component.Type[component.Channel]
	Sinks        []component.Type[component.Sink]
	// Broker returns the default settings of a broker block. Without it, that block is unknown.
	Broker func() component.Opener[Broker]
	// Monitor does the same for a monitor block.
	Monitor func() component.Opener[Monitor]
}

// Monitor is what a monitor block opens. It opens before the broker, with only Log and Status
// in its Env, and closes after it.
type Monitor interface {
	Close() error
}

// Broker is a Kafka broker that runs beside the pipeline: it opens first and closes last.
type Broker interface {
	// Addr returns where the pipeline's own sinks reach it.
	Addr() string
	// Dial connects them to that address, or to another of its cluster, with no need to log in.
	Dial(ctx context.Context, addr string) (net.Conn, error)
	// ReservedBytes returns the free space below which it stops storing.
	ReservedBytes() int64
	// Failed gives the reason if the broker cannot go on, which ends the run.
	Failed() <-chan error
	Close() error
}

// Pipeline is a checked set of pipeline files.
type Pipeline struct {
	top        topSettings
	deadLetter deadLetterSettings
	broker     *part[Broker]  // nil without that block
	monitor    *part[Monitor] // likewise
	sources    []*part[component.Source]
	channels   []*part[component.Channel]
	sinks      []*part[component.Sink]

	// What it was loaded from.
	paths      []string
	components Components
}

type topSettings struct {
	DataDir         component.Path `hcl:"data_dir"`
	ShutdownTimeout time.Duration  `hcl:"shutdown_timeout" max:"1h"`
}

type deadLetterSettings struct {
	MaxSize component.Size `hcl:"max_size" min:"64KiB"`
}

// part is a block that opens a component. The broker and the monitor have no type or name.
type part[C any] struct {
	kind, typeName, name string
	settings             component.Opener[C]
	block                *hclconfig.Block
	// channels are those that a source feeds, or the one that a sink drains. Nil after an error.
	channels []hclconfig.ChannelName
	// shaping is a source's, and sinkWiring a sink's.
	shaping    *shaping
	sinkWiring sinkWiring
}

// DataDir returns the absolute path of the data directory that the files name.
func (p *Pipeline) DataDir() string { return string(p.top.DataDir) }

func (p *part[C]) origin() deadletter.Origin { return deadletter.Origin{Kind: p.kind, Name: p.name} }

// id names the block in logs and errors.
func (p *part[C]) id() string { return live.Block{Kind: p.kind, Name: p.name}.ID() }

func (p *part[C]) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.id(), err)
}
