package pipelines

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

const (
	kindSource     = "source"
	kindChannel    = "channel"
	kindSink       = "sink"
	kindBroker     = "broker"
	kindMonitor    = "monitor"
	kindLocals     = "locals"
	kindDeadLetter = "dead_letter"

	defaultDataDir         = "data"
	defaultShutdownTimeout = 10 * time.Second
	defaultDeadLetterBytes = 256 << 20

	// maxNameBytes keeps a block's name fit to be a folder's.
	maxNameBytes = 128
)

// Load reads pipeline files, and the *.hcl files of folders, as one pipeline. It binds no port and
// writes nothing. The report lists every error and warning with its place, ready to print; the
// pipeline is nil if there is an error among them.
func Load(paths []string, components Components) (pipeline *Pipeline, report string) {
	l := loader{components: components, problems: &hclconfig.Problems{}}
	if body, firstFile := hclconfig.Parse(paths, l.problems); body != nil {
		pipeline = l.load(body, firstFile)
		pipeline.paths = slices.Clone(paths)
	}
	if l.problems.Errors() > 0 {
		pipeline = nil
	}
	return pipeline, l.problems.String()
}

type loader struct {
	components Components
	problems   *hclconfig.Problems
	scope      *hclconfig.Scope
	blocks     map[string][]*hclsyntax.Block // the well-formed ones, by kind
	// partial means that a block was passed over, so that what it joins can't be judged.
	partial bool
}

// checker is what a component's Check sees of its block.
type checker struct {
	*hclconfig.Block
	hasBroker bool
}

func (c checker) HasBroker() bool { return c.hasBroker }

func (l *loader) checker(block *hclconfig.Block) checker {
	return checker{block, len(l.blocks[kindBroker]) > 0}
}

func (l *loader) load(body *hclsyntax.Body, firstFile string) *Pipeline {
	l.sortBlocks(body.Blocks)
	var channelNames []string
	for _, block := range l.blocks[kindChannel] {
		channelNames = append(channelNames, block.Labels[1])
	}
	l.scope = hclconfig.NewScope(l.blocks[kindLocals], channelNames, l.problems)

	dataDir, err := hclconfig.Resolve(defaultDataDir, firstFile)
	if err != nil {
		l.problems.Errorf(hcl.Range{Filename: firstFile}, "%v", err)
	}
	p := &Pipeline{
		top:        topSettings{DataDir: component.Path(dataDir), ShutdownTimeout: defaultShutdownTimeout},
		deadLetter: deadLetterSettings{MaxSize: defaultDeadLetterBytes},
		components: l.components,
	}
	l.scope.Decode(&hclsyntax.Block{Body: &hclsyntax.Body{Attributes: body.Attributes}}, &p.top)
	for _, block := range l.blocks[kindDeadLetter] {
		l.scope.Decode(block, &p.deadLetter)
	}
	p.broker = loadSingle(l, kindBroker, l.components.Broker)
	p.monitor = loadSingle(l, kindMonitor, l.components.Monitor)
	p.sources = loadParts(l, kindSource, l.components.Sources, l.decodeSource)
	p.channels = loadParts(l, kindChannel, l.components.Channels, l.decodeChannel)
	p.sinks = loadParts(l, kindSink, l.components.Sinks, l.decodeSink)
	l.checkWiring(p, firstFile)
	p.checkLoops()
	p.checkExactlyOnce()
	p.checkRepeatableRoutes()
	return p
}

func (l *loader) sortBlocks(blocks []*hclsyntax.Block) {
	labelled := []string{kindSource, kindChannel, kindSink}
	kinds := append([]string{kindLocals, kindDeadLetter}, labelled...)
	if l.components.Broker != nil {
		kinds = append(kinds, kindBroker)
	}
	if l.components.Monitor != nil {
		kinds = append(kinds, kindMonitor)
	}
	l.blocks = map[string][]*hclsyntax.Block{}
	for _, block := range blocks {
		kind := block.Type
		switch named := slices.Contains(labelled, kind); {
		case !slices.Contains(kinds, kind):
			l.problems.Unknown(block.TypeRange, "block", kind, kinds)
		case named && len(block.Labels) != 2:
			l.problems.Errorf(block.DefRange(), `a %s has a type and a name: %s "TYPE" "NAME" { ... }`, kind, kind)
		default:
			l.checkLabels(block, named)
			l.blocks[kind] = append(l.blocks[kind], block)
			continue
		}
		l.partial = true
	}
}

func (l *loader) checkLabels(block *hclsyntax.Block, named bool) {
	earlier := l.blocks[block.Type]
	if !named {
		if len(block.Labels) > 0 {
			l.problems.Errorf(block.LabelRanges[0], "%s takes no name: %s { ... }", block.Type, block.Type)
		}
		if len(earlier) > 0 && block.Type != kindLocals {
			l.problems.Errorf(block.TypeRange, "there is already a %s block, at %s", block.Type, hclconfig.Place(earlier[0].TypeRange))
		}
		return
	}
	name, at := block.Labels[1], block.LabelRanges[1]
	if !hclsyntax.ValidIdentifier(name) || len(name) > maxNameBytes {
		l.problems.Errorf(at, "a name is a letter followed by letters, digits, - and _, of at most %d bytes", maxNameBytes)
	}
	// Names become folders, and some file systems ignore letter case.
	if i := slices.IndexFunc(earlier, func(b *hclsyntax.Block) bool { return strings.EqualFold(b.Labels[1], name) }); i >= 0 {
		l.problems.Errorf(at, "there is already a %s named %q, at %s; give each its own name",
			block.Type, earlier[i].Labels[1], hclconfig.Place(earlier[i].TypeRange))
	}
}

// loadSingle returns the block of a kind that stands at most once, or nil.
func loadSingle[C any](l *loader, kind string, defaults func() component.Opener[C]) (p *part[C]) {
	for _, block := range l.blocks[kind] {
		p = &part[C]{kind: kind, settings: defaults()}
		p.block = l.scope.Decode(block, p.settings)
		p.settings.Check(l.checker(p.block))
	}
	return p
}

func loadParts[C any](l *loader, kind string, types []component.Type[C], decode func(*part[C], *hclsyntax.Block)) []*part[C] {
	var parts []*part[C]
	for _, block := range l.blocks[kind] {
		settings := settingsOf(l, block, kind, types)
		if settings == nil {
			l.partial = true
			continue
		}
		p := &part[C]{kind: kind, typeName: block.Labels[0], name: block.Labels[1], settings: settings}
		decode(p, block)
		settings.Check(l.checker(p.block))
		parts = append(parts, p)
	}
	return parts
}

// settingsOf returns the defaults of the type that a block's first label names, or nil after an error.
func settingsOf[C any](l *loader, block *hclsyntax.Block, kind string, types []component.Type[C]) component.Opener[C] {
	var names []string
	for _, t := range types {
		if t.Name == block.Labels[0] {
			return t.Settings()
		}
		names = append(names, t.Name)
	}
	l.problems.Unknown(block.LabelRanges[0], kind+" type", block.Labels[0], names)
	return nil
}
