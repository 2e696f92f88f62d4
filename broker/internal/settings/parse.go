package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// maxValueBytes is the limit on a property's name and on its value.
const maxValueBytes = 1024

// maxTypoBytes is the longest unknown name that is worth comparing with every known one.
const maxTypoBytes = 80

// Problem is something wrong with one property. The broker can run despite a warning.
type Problem struct {
	Message string
	Warning bool
}

// ParseBroker reads a broker's properties, and returns every problem in the order of their names.
func ParseBroker(given map[string]string) (*Broker, []Problem) {
	return resolve(maps.Clone(given), Running{}), check(given, checkBrokerProperty)
}

func resolve(given map[string]string, running Running) *Broker {
	b := &Broker{given: given, running: running}
	for _, p := range brokerProperties {
		p.applyOrDefault(b, b.brokerSources(p)[0].Value)
	}
	for _, p := range topicProperties {
		p.applyOrDefault(&b.topicDefaults, b.topicSources(p, nil)[0].effective)
	}
	// Unless they are given, these two go by the size of the cluster and of the topic.
	if sourcesIn(b.layers(), synonym{name: replicationFactor}) == nil {
		b.ReplicationFactor = 0
	}
	if sourcesIn(b.layers(), synonym{name: minInSyncReplicas}) == nil {
		b.topicDefaults.MinInSyncReplicas = 0
	}
	return b
}

// DefaultCopies returns the replication factor of a topic that is created without one.
func (b *Broker) DefaultCopies(members int) int {
	return cmp.Or(int(b.ReplicationFactor), min(members, safeCopies))
}

// DefaultMinISR returns min.insync.replicas where neither the topic nor the broker sets it.
func DefaultMinISR(copies int) int {
	if copies >= safeCopies {
		return 2
	}
	return 1
}

// CheckTopic returns every problem with a topic's own properties.
func CheckTopic(overrides map[string]string) []Problem {
	return append(check(overrides, checkTopicProperty), checkLags(overrides)...)
}

// Topic returns the values in force for a topic whose properties passed CheckTopic.
func (b *Broker) Topic(overrides map[string]string) Topic { return b.topicDefaults.With(overrides) }

// With returns t with properties that passed CheckTopic in place of its own.
func (t Topic) With(overrides map[string]string) Topic {
	for name, value := range overrides {
		if p, ok := find(topicProperties, name); ok {
			p.applyOrDefault(&t, value)
		}
	}
	return t
}

// applyOrDefault is for values that check has already reported on.
func (p property[T]) applyOrDefault(into *T, value string) {
	if p.apply(into, p.name, value) == nil {
		return
	}
	if err := p.apply(into, p.name, p.standard); err != nil {
		panic(err)
	}
}

// inert is the error for a property that Kafka knows and that does nothing here.
type inert struct{ name, reason string }

func (i inert) Error() string { return i.name + " has no effect: " + i.reason }

func check(given map[string]string, checkOne func(name, value string) error) []Problem {
	var problems []Problem
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if max(len(name), len(given[name])) > maxValueBytes {
			problems = append(problems, Problem{Message: fmt.Sprintf("the name or value of %.64q is longer than %d bytes", name, maxValueBytes)})
		} else if err := checkOne(name, given[name]); err != nil {
			problems = append(problems, Problem{err.Error(), errors.As(err, new(inert))})
		}
	}
	return problems
}

func checkBrokerProperty(name, value string) error {
	if p, ok := find(brokerProperties, name); ok {
		return p.apply(new(Broker), name, value)
	}
	if p, s, ok := findSynonym(name); ok {
		return p.apply(new(Topic), name, s.convert(value))
	}
	if p, ok := find(topicProperties, name); ok {
		return fmt.Errorf("%s is a topic's property; the broker's default for it is %q", name, p.synonyms[0].name)
	}
	if advice, ok := adviceFor(respelled, name); ok {
		return fmt.Errorf("%s has its own spelling here: %s", name, advice)
	}
	var known []string
	for _, p := range topicProperties {
		for _, s := range p.synonyms {
			known = append(known, s.name)
		}
	}
	return unserved(name, known, brokerProperties, inertOnBroker)
}

// findSynonym returns the topic's property for which a broker's property is the default.
func findSynonym(name string) (property[Topic], synonym, bool) {
	for _, p := range topicProperties {
		for _, s := range p.synonyms {
			if s.name == name {
				return p, s, true
			}
		}
	}
	return property[Topic]{}, synonym{}, false
}

func checkTopicProperty(name, value string) error {
	if p, ok := find(topicProperties, name); ok {
		return p.apply(new(Topic), name, value)
	}
	if p, _, ok := findSynonym(name); ok {
		return fmt.Errorf("%s is a broker's property; a topic's name for it is %q", name, p.name)
	}
	return unserved(name, nil, topicProperties, inertOnTopic)
}

// unserved explains a name that is not in table.
func unserved[T any](name string, known []string, table []property[T], inertNames []group) error {
	if reason, ok := adviceFor(inertNames, name); ok {
		return inert{name, reason}
	}
	if len(name) > maxTypoBytes {
		return fmt.Errorf("unknown property %q", name)
	}
	for _, p := range table {
		known = append(known, p.name)
	}
	for _, g := range inertNames {
		known = append(known, g.names...)
	}
	// For a time in another unit, the nearest name by its letters may be one in bytes.
	if unit := path.Ext(name); slices.Contains([]string{".seconds", ".minutes", ".hours", ".days"}, unit) {
		if inMs := strings.TrimSuffix(name, unit) + ".ms"; slices.Contains(known, inMs) {
			return fmt.Errorf("unknown property %q; did you mean %q, in milliseconds?", name, inMs)
		}
	}
	distance := func(other string) int { return levenshtein.Distance(strings.ToLower(name), other, nil) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > len(nearest)/2 {
		return fmt.Errorf("unknown property %q", name)
	}
	return fmt.Errorf("unknown property %q; did you mean %q?", name, nearest)
}
