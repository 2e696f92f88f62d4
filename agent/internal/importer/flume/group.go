package flume

import (
	"slices"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

// group translates a sink group. Sinks on one channel share its events without being told to.
func group(p part, sinks []*sink) {
	list, processor := p.Require("sinks"), p.Sub("processor.")
	p.Block.Anchor(list)
	var members []*sink
	for _, name := range words(list) {
		if i := slices.IndexFunc(sinks, func(s *sink) bool { return s.name == name }); i < 0 || sinks[i].grouped {
			list.Problemf("the agent lists no sink %s, or it is in another group", name)
		} else if sinks[i].grouped = true; sinks[i].from != nil {
			members = append(members, sinks[i])
		}
	}
	switch kind := processor.Take("type"); alias(kind, "default") {
	case "default", "load_balance":
		list.Notef("sinks on one channel share its events, and one that fails is passed over")
		processor.Omit("selector selector.maxTimeOut backoff", "the sinks take turns, and a slow one gets fewer")
		processor.Omit("priority.* maxpenalty", "only a failover processor reads it")
	case "failover":
		failover(processor, list, members, sinks)
	default:
		refuse(processor, kind, "processor")
	}
}

func failover(processor *draft.Scope, list draft.Value, members, all []*sink) {
	var priorities []int64
	unset := int64(0)
	for _, s := range members {
		v := processor.Take("priority." + s.name)
		if !v.IsSet() {
			unset--
		}
		priority := v.Int(unset, -1<<31, 1<<31-1)
		if slices.Contains(priorities, priority) {
			v.Warnf("Flume uses only one of the sinks with this priority; here they take turns")
		}
		if s.from != members[0].from {
			list.Problemf("a sink stands in only for those on its own channel, and these are on several")
		}
		priorities = append(priorities, priority)
		s.Block.Set("priority", draft.Exprf("%d", priority), v)
	}
	for _, s := range all {
		if len(members) > 0 && s.from == members[0].from && !slices.Contains(members, s) {
			list.Problemf("the sink %s is on the same channel but not in this group; give it a priority by hand", s.name)
		}
	}
	processor.Omit("priority.*", "the group has no such sink")
	processor.Omit("maxpenalty", "a failing sink is tried again after 15 s at most")
	processor.Omit("selector selector.maxTimeOut backoff", "only a load_balance processor reads it")
}
