package flume

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const becauseOptional = "no channel is optional: while one is full the source waits, and so holds up the others"

func (s *source) selectChannels() {
	all := s.buffers(s.Require("channels"), nil)
	for _, b := range all {
		b.feeders = append(b.feeders, s)
	}
	s.channels = refs(all)
	selector := s.Sub("selector.")
	switch kind := selector.Take("type"); alias(kind, "replicating") {
	case "replicating":
		if optional := selector.Take("optional"); optional.IsSet() {
			optional.Warnf(becauseOptional)
		}
		selector.Omit("header mapping.* default optional.*", "only a multiplexing selector reads it")
	case "multiplexing":
		s.multiplex(selector, all)
	case "load_balancing":
		selector.Omit("policy", "each event draws its channel, with even chances")
		for left := len(all); left > 1; left-- {
			s.route(draft.Exprf("random(%d) == 0", left), all[len(all)-left:][:1])
			s.channels = refs(all[len(all)-1:])
		}
	default:
		refuse(selector, kind, "selector")
	}
}

// buffers returns the channels that a list names, which must be among those allowed, if any are given.
func (s *source) buffers(list draft.Value, allowed []*buffer) (buffers []*buffer) {
	for _, name := range words(list) {
		if c := s.agent.channels[name]; c == nil {
			list.Problemf("the agent lists no channel %s", name)
		} else if allowed != nil && !slices.Contains(allowed, c.in) {
			list.Problemf("%s is not among the source's channels", name)
		} else {
			buffers = append(buffers, c.in)
		}
	}
	return buffers
}

func refs(buffers []*buffer) draft.Expr {
	var items []draft.Expr
	for _, b := range buffers {
		items = append(items, b.ref)
	}
	return draft.List(items)
}

func (s *source) route(when draft.Expr, to []*buffer) {
	s.routes = append(s.routes, draft.NewBlock("route").Set("when", when).Set("channels", refs(to)))
}

// multiplex drops the events for which Flume finds no channel.
func (s *source) multiplex(selector *draft.Scope, all []*buffer) {
	by, standard := selector.Take("header"), selector.Take("default")
	if !by.Fixed() {
		selector.Abandon("left out with its selector")
		return
	}
	name, otherwise := by.Or("flume.selector.header"), s.buffers(standard, all)
	if s.read(name); !s.mayHave(name) {
		by.Warnf("no event has the header %s", name)
	}
	var values []string
	for _, key := range selector.Keys() {
		if kind, value, _ := strings.Cut(key, "."); (kind == "mapping" || kind == "optional") && value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	for _, value := range values {
		to, optional := slices.Clone(otherwise), selector.Take("optional."+value)
		if mapping := selector.Take("mapping." + value); mapping.IsSet() {
			to = s.buffers(mapping, all)
		}
		for _, b := range s.buffers(optional, all) {
			if optional.Warnf(becauseOptional); !slices.Contains(to, b) {
				to = append(to, b)
			}
		}
		s.route(draft.Exprf("%s == %s", header(name), value), to)
		s.channels = refs(to)
	}
	if len(otherwise) > 0 {
		s.channels = refs(otherwise)
		return
	}
	standard.Warnf("as in Flume, events without a mapping are dropped; the filter counts them")
	s.step("filter", by).Set("keep", draft.Exprf("contains(%s, %s)", draft.Strings(values...), header(name)))
}
