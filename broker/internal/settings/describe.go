package settings

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Description is one property as DescribeConfigs shows it.
type Description struct {
	Name    string
	Type    kmsg.ConfigType
	Doc     string
	Value   string
	Sources []Source // never empty; the first gives Value
}

// Source is one place that gives a property a value.
type Source struct {
	Name   string
	Value  string
	Origin kmsg.ConfigSource

	effective string // Value in the unit of the property described
}

// DescribeTopic lists every property of a topic, sorted by name.
func (b *Broker) DescribeTopic(overrides map[string]string, copies int) []Description {
	var all []Description
	for _, p := range topicProperties {
		if p.name == minInSyncReplicas {
			p.standard = strconv.Itoa(DefaultMinISR(copies))
		}
		all = append(all, describe(p.name, p.wireType, p.doc, b.topicSources(p, overrides)))
	}
	return sorted(appendInert(all, overrides, inertOnTopic, kmsg.ConfigSourceDynamicTopicConfig))
}

// DescribeBroker lists every property of the broker, sorted by name.
func (b *Broker) DescribeBroker(id int32, listen, advertise string, members int) []Description {
	var all []Description
	for _, p := range brokerProperties {
		if p.name == replicationFactor {
			p.standard = strconv.Itoa(min(members, safeCopies))
		}
		all = append(all, describe(p.name, p.wireType, p.doc, b.brokerSources(p)))
	}
	for _, p := range topicProperties {
		all = append(all, describe(p.synonyms[0].name, p.wireType, p.doc, b.topicSources(p, nil)))
		for _, s := range p.synonyms[1:] {
			if value, ok := b.given[s.name]; ok {
				all = append(all, lone(s.name, value, p.doc, kmsg.ConfigSourceStaticBrokerConfig))
			}
		}
	}
	for name, value := range map[string]string{
		"broker.id": strconv.Itoa(int(id)), "node.id": strconv.Itoa(int(id)),
		"listeners": "PLAINTEXT://" + listen, "advertised.listeners": "PLAINTEXT://" + advertise,
	} {
		all = append(all, lone(name, value, "Set in the broker block.", kmsg.ConfigSourceStaticBrokerConfig))
	}
	return sorted(appendInert(all, b.given, inertOnBroker, kmsg.ConfigSourceStaticBrokerConfig))
}

func (b *Broker) brokerSources(p property[Broker]) []Source {
	var sources []Source
	if value, ok := b.given[p.name]; ok {
		sources = append(sources, Source{p.name, value, kmsg.ConfigSourceStaticBrokerConfig, value})
	}
	return append(sources, Source{p.name, p.standard, kmsg.ConfigSourceDefaultConfig, p.standard})
}

func (b *Broker) topicSources(p property[Topic], overrides map[string]string) []Source {
	var sources []Source
	if value, ok := overrides[p.name]; ok {
		sources = append(sources, Source{p.name, value, kmsg.ConfigSourceDynamicTopicConfig, value})
	}
	for _, s := range p.synonyms {
		if value, ok := b.given[s.name]; ok {
			sources = append(sources, Source{s.name, value, kmsg.ConfigSourceStaticBrokerConfig, s.convert(value)})
		}
	}
	return append(sources, Source{p.synonyms[0].name, p.standard, kmsg.ConfigSourceDefaultConfig, p.standard})
}

func appendInert(all []Description, given map[string]string, groups []group, origin kmsg.ConfigSource) []Description {
	for name, value := range given {
		if reason, ok := adviceFor(groups, name); ok {
			all = append(all, lone(name, value, "No effect: "+reason+".", origin))
		}
	}
	return all
}

func describe(name string, wireType kmsg.ConfigType, doc string, sources []Source) Description {
	return Description{name, wireType, doc, sources[0].effective, sources}
}

func lone(name, value, doc string, origin kmsg.ConfigSource) Description {
	return describe(name, kmsg.ConfigTypeString, doc, []Source{{name, value, origin, value}})
}

func sorted(all []Description) []Description {
	slices.SortFunc(all, func(a, b Description) int { return strings.Compare(a.Name, b.Name) })
	return all
}
