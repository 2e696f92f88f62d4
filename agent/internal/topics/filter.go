package topics

import "slices"

// Filter picks partitions in trouble, as the flag of its name does for kafka-topics.sh.
type Filter struct {
	Flag, Help string
	picks      func(p partition, minISR int) bool
}

// Filters are all that there are.
var Filters = []Filter{
	{"under-replicated-partitions", "with a replica out of sync", func(p partition, _ int) bool { return len(p.ISR) < p.copies() }},
	{"unavailable-partitions", "without a leader", func(p partition, _ int) bool { return p.Leader < 0 }},
	{"under-min-isr-partitions", "with fewer in sync than min.insync.replicas", func(p partition, minISR int) bool {
		return p.Leader < 0 || len(p.ISR) < minISR
	}},
	{"at-min-isr-partitions", "with exactly min.insync.replicas in sync", func(p partition, minISR int) bool { return len(p.ISR) == minISR }},
}

// FilterFlags returns the filters' names.
func FilterFlags() (flags []string) {
	for _, filter := range Filters {
		flags = append(flags, filter.Flag)
	}
	return flags
}

// narrow keeps the partitions that any of the filters picks, and the topics that have such a partition.
func narrow(topics []description, filters []Filter) []description {
	for i, topic := range topics {
		topics[i].Partitions = slices.DeleteFunc(topic.Partitions, func(p partition) bool {
			return !slices.ContainsFunc(filters, func(f Filter) bool { return f.picks(p, topic.minISR) })
		})
	}
	return slices.DeleteFunc(topics, func(topic description) bool { return len(topic.Partitions) == 0 })
}
