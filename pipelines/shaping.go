package pipelines

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/expr"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

const kindIntercept = "intercept"

// shaping is a source's intercept and route blocks.
type shaping struct {
	interceptors []*part[component.Interceptor]
	routes       []*route
	// otherwise takes the events that no route does.
	otherwise []hclconfig.ChannelName
}

type route struct {
	When     component.Bool          `hcl:"when,required"`
	Channels []hclconfig.ChannelName `hcl:"channels,required"`

	block *hclconfig.Block
}

func (l *loader) loadInterceptor(syntax *hclsyntax.Block) *part[component.Interceptor] {
	if len(syntax.Labels) != 1 {
		l.problems.Errorf(syntax.DefRange(), `an interceptor has a type and no name: intercept "TYPE" { ... }`)
		return nil
	}
	settings := settingsOf(l, syntax, "interceptor", l.components.Interceptors)
	if settings == nil {
		return nil
	}
	p := &part[component.Interceptor]{kind: kindIntercept, typeName: syntax.Labels[0], settings: settings}
	p.name = fmt.Sprintf("intercept %q at %s", p.typeName, hclconfig.Place(syntax.TypeRange))
	p.block = l.scope.Decode(syntax, settings)
	settings.Check(l.checker(p.block))
	return p
}

func (l *loader) loadRoute(syntax *hclsyntax.Block) *route {
	if len(syntax.Labels) > 0 {
		l.problems.Errorf(syntax.LabelRanges[0], "route takes no name: route { ... }")
	}
	r := new(route)
	r.block = l.scope.Decode(syntax, r)
	r.Channels = checkChannels(r.block, r.Channels, `a route needs at least one channel; intercept "filter" drops events`)
	return r
}

// channels returns all that an event can reach, or nil after an error.
func (s *shaping) channels() []hclconfig.ChannelName {
	all := slices.Clone(s.otherwise)
	for _, r := range s.routes {
		if all == nil || r.Channels == nil {
			return nil
		}
		for _, name := range r.Channels {
			if !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	return all
}

// checkRepeatableRoutes refuses routes that could send an event elsewhere when it is read again after a
// crash, which would repeat it.
func (p *Pipeline) checkRepeatableRoutes() {
	for _, source := range p.sources {
		exact := slices.ContainsFunc(p.sinks, func(sink *part[component.Sink]) bool {
			return isExact(sink) && sink.channels != nil && slices.Contains(source.channels, sink.channels[0])
		})
		if exact {
			source.shaping.checkRepeatable()
		}
	}
}

func (s *shaping) checkRepeatable() {
	var byChance []string // headers
	anyByChance := false  // an interceptor has read chance, and may have made any header of it, or the time
	varies := func(e hclconfig.Expression) bool {
		in := e.Reads()
		return in.Chance || readsAny(in, byChance) || anyByChance && (in.AnyHeader || in.Time || len(in.Headers) > 0)
	}
	for _, interceptor := range s.interceptors {
		for _, e := range interceptor.block.Expressions() {
			if e.Key != "" && varies(e) {
				byChance = append(byChance, e.Key)
			}
			anyByChance = anyByChance || e.Attribute == "from" && varies(e)
		}
	}
	for _, r := range s.routes {
		if slices.ContainsFunc(r.block.Expressions(), varies) {
			r.block.Errorf("when", "exactly once needs an event to take the same route when it is read again, and this one "+
				"depends on chance; share events out by content, as in hash(event.body) %% 100 < 30")
		}
	}
}

func readsAny(in expr.Inputs, headers []string) bool {
	return slices.ContainsFunc(headers, func(name string) bool { return in.AnyHeader || slices.Contains(in.Headers, name) })
}
