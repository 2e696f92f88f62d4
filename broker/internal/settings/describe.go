package settings

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Description is one property as DescribeConfigs shows it.
type Description struct {
	Name     string
	Type     kmsg.ConfigType
	Doc      string
	Value    string
	ReadOnly bool     // it cannot change while the broker runs
	Sources  []Source // never empty; the first gives Value
}

// Sensitive reports whether the value must be kept from clients.
func (d Description) Sensitive() bool {
	open := func(family string) bool { return strings.HasPrefix(d.Name, strings.TrimSuffix(family, "*")) }
	return strings.Contains(d.Name, "password") || strings.Contains(d.Name, "secret") || strings.HasSuffix(d.Name, ".key") ||
		slices.ContainsFunc(strings.Fields(pluginFamilies), open)
}

// Source is one place that gives a property a value.
type Source struct {
	Name   string
	Value  string
	Origin kmsg.ConfigSource

	effective string // Value in the unit of the property described
}

// layer is the properties from one origin.
type layer struct {
	origin kmsg.ConfigSource
	values map[string]string
}

// layers returns the broker's, the strongest first.
func (b *Broker) layers() []layer {
	return []layer{
		{kmsg.ConfigSourceDynamicBrokerConfig, b.running.Own},
		{kmsg.ConfigSourceDynamicDefaultBrokerConfig, b.running.Cluster},
		{kmsg.ConfigSourceStaticBrokerConfig, b.given},
	}
}

// DescribeTopic lists every property of a topic, sorted by name.
func (b *Broker) DescribeTopic(overrides map[string]string, copies int) []Description {
	var all []Description
	for _, p := range topicProperties {
		if p.name == minInSyncReplicas {
			p.standard = strconv.Itoa(DefaultMinISR(copies))
		}
		all = append(all, p.describe(p.name, b.topicSources(p, overrides), false))
	}
	return sorted(appendInert(all, inertOnTopic, []layer{{kmsg.ConfigSourceDynamicTopicConfig, overrides}}))
}

// DescribeBroker lists every property of the broker, sorted by name.
func (b *Broker) DescribeBroker(id int32, listen, advertise string, members int) []Description {
	all := b.describeTables(members)
	for name, value := range map[string]string{
		"broker.id": strconv.Itoa(int(id)), "node.id": strconv.Itoa(int(id)),
		"listeners": listen, "advertised.listeners": advertise,
	} {
		sources := []Source{{name, value, kmsg.ConfigSourceStaticBrokerConfig, value}}
		all = append(all, Description{name, kmsg.ConfigTypeString, "Set in the broker block.", value, true, sources})
	}
	return sorted(all)
}

// DescribeCluster lists the properties that are set for all brokers, sorted by name.
func DescribeCluster(cluster map[string]string) []Description {
	var all []Description
	for _, d := range resolve(nil, Running{Cluster: cluster}).describeTables(1) {
		if d.Sources = d.Sources[:1]; d.Sources[0].Origin == kmsg.ConfigSourceDynamicDefaultBrokerConfig {
			all = append(all, d)
		}
	}
	return sorted(all)
}

func (b *Broker) describeTables(members int) []Description {
	var all []Description
	for _, p := range brokerProperties {
		if p.name == replicationFactor {
			p.standard = strconv.Itoa(min(members, safeCopies))
		}
		all = append(all, p.describe(p.name, b.brokerSources(p), !p.live))
	}
	for _, p := range topicProperties {
		all = append(all, p.describe(p.synonyms[0].name, b.topicSources(p, nil), false))
		for _, s := range p.synonyms[1:] {
			if sources := sourcesIn(b.layers(), synonym{name: s.name}); sources != nil {
				all = append(all, p.describe(s.name, sources, true))
			}
		}
	}
	return appendInert(all, inertOnBroker, b.layers())
}

func sourcesIn(layers []layer, names ...synonym) (sources []Source) {
	for _, l := range layers {
		for _, s := range names {
			if value, ok := l.values[s.name]; ok {
				sources = append(sources, Source{s.name, value, l.origin, s.convert(value)})
			}
		}
	}
	return sources
}

func (b *Broker) brokerSources(p property[Broker]) []Source {
	return append(sourcesIn(b.layers(), synonym{name: p.name}), Source{p.name, p.standard, kmsg.ConfigSourceDefaultConfig, p.standard})
}

func (b *Broker) topicSources(p property[Topic], overrides map[string]string) []Source {
	return slices.Concat(
		sourcesIn([]layer{{kmsg.ConfigSourceDynamicTopicConfig, overrides}}, synonym{name: p.name}),
		sourcesIn(b.layers(), p.synonyms...),
		[]Source{{p.synonyms[0].name, p.standard, kmsg.ConfigSourceDefaultConfig, p.standard}},
	)
}

// appendInert lists the properties without effect that are set.
func appendInert(all []Description, groups []group, layers []layer) []Description {
	seen := map[string]bool{}
	for _, l := range layers {
		for name, value := range l.values {
			if reason, ok := adviceFor(groups, name); ok && !seen[name] {
				seen[name] = true
				all = append(all, Description{name, kmsg.ConfigTypeString, noEffect(reason), value, false, sourcesIn(layers, synonym{name: name})})
			}
		}
	}
	return all
}

// noEffect is the documentation by which `agent topics` knows to warn.
func noEffect(reason string) string { return "No effect: " + reason + "." }

func (p property[T]) describe(name string, sources []Source, readOnly bool) Description {
	d := Description{name, p.wireType, p.doc, sources[0].effective, readOnly, sources}
	if ignored, ok := errors.AsType[inert](p.apply(new(T), name, d.Value)); ok {
		d.Doc = noEffect(ignored.reason)
	}
	return d
}

func sorted(all []Description) []Description {
	slices.SortFunc(all, func(a, b Description) int { return strings.Compare(a.Name, b.Name) })
	return all
}
