// Package flume translates a Flume agent. docs/import.md has the mapping.
//
// Flume steers by headers, so sources and sinks depend on each other: a sink asks its channel which headers can
// arrive, and tells it which it reads. Sources are finished last, and then set just those of their own that are read.
package flume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/lazy"
	"github.com/millrace/millrace/agent/internal/shown"
)

const (
	maxNameBytes = 64
	// maxListed bounds a list of parts, ports or file groups.
	maxListed = 500

	// commonKeys are those that stay behind when a part's type is changed, or come along when a part is copied.
	commonKeys = `capacity transactionCapacity keep-alive byteCapacity byteCapacityBufferPercentage checkpointDir dataDirs maxFileSize
		batchSize batch-size fileHeader basenameHeader inputCharset charset deserializer.* spoolDir command shell bind port hdfs.*`
)

var (
	componentKey = lazy.Regexp(`^([^.]+)\.(?:sources|channels|sinks)(\.|$)`)
	notInName    = lazy.Regexp(`[^A-Za-z0-9_-]+`)
)

// Recognizes reports whether a file has Flume's keys.
func Recognizes(d *draft.Draft) bool {
	return slices.ContainsFunc(d.Entries(), func(e *draft.Entry) bool { return componentKey().MatchString(e.Key) })
}

type agent struct {
	*draft.Scope
	channels map[string]*channel
	sources  []*source
	taken    map[string]bool // kinds and names of blocks, in lower case
}

// part is a source, channel, sink or sink group that the agent lists.
type part struct {
	*draft.Scope
	name string
	kind draft.Value // its type
}

// Translate returns the name of the agent that it has translated.
func Translate(d *draft.Draft, name string) (string, error) {
	names := agentsOf(d)
	switch all := shown.Line(strings.Join(names, ", ")); {
	case len(names) == 0:
		return "", fmt.Errorf("no agent lists its parts, as in a1.sources = r1")
	case name == "" && len(names) > 1:
		return "", fmt.Errorf("it has several agents; pick one with --name: %s", all)
	case name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return "", fmt.Errorf("it has no agent %q, but has %s", name, all)
	}
	root := d.Root()
	for _, other := range names {
		if other != name {
			root.Sub(other+".").Dismiss("the agent %s; import it with --name", other)
		}
	}
	substitute(d, name+".")
	a := &agent{Scope: root.Sub(name + "."), channels: map[string]*channel{}, taken: map[string]bool{}}
	a.translate()
	for _, key := range root.Keys() {
		if !strings.HasPrefix(key, name+".") {
			root.Peek(key).Hidden().Warnf("it belongs to no agent, so Flume passes over it")
		}
	}
	d.Close("Flume 1.11 reads no such key here; if it is misspelt, or another release reads it, add its meaning by hand")
	return name, nil
}

func agentsOf(d *draft.Draft) (names []string) {
	for _, e := range d.Entries() {
		if match := componentKey().FindStringSubmatch(e.Key); match != nil && match[2] == "" && !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

func (a *agent) translate() {
	a.Refuse("configfilters", "there are no configuration filters; write env() or file() where their values are used")
	a.Sub("configfilters.").Abandon("the filter is left out")
	sources, channels, sinks, groups := a.parts("sources"), a.parts("channels"), a.parts("sinks"), a.parts("sinkgroups")
	if len(channels) == 0 {
		a.Peek("channels").Problemf("an agent needs a channel")
	}
	for _, p := range channels {
		a.channels[p.name] = a.addChannel(p)
	}
	for _, p := range sources {
		a.addSource(p)
	}
	for _, p := range channels {
		a.channels[p.name].connect()
	}
	var added []*sink
	for _, p := range sinks {
		added = append(added, a.addSink(p))
	}
	for _, p := range groups {
		group(p, added)
	}
	for _, s := range a.sources {
		s.finish()
	}
	for _, p := range slices.Concat(sources, channels, sinks) {
		for _, v := range p.Matching(commonKeys) {
			v.Warnf("only other types read this key, so Flume passes over it here")
		}
	}
}

// parts gives a section to each that is listed, and warns of the keys of those that are not.
func (a *agent) parts(kind string) (parts []part) {
	list := a.Take(kind)
	names := words(list)
	for _, name := range names {
		p := part{Scope: a.Section(kind+"."+name+".", list), name: name}
		p.kind = p.Peek("type")
		p.Block.Anchor(p.kind)
		parts = append(parts, p)
	}
	unlisted(a.Sub(kind+"."), names, kind)
	return parts
}

// unlisted warns of keys such as NAME.type whose name is not in its list.
func unlisted(s *draft.Scope, listed []string, list string) {
	warned := map[string]bool{}
	for _, key := range s.Keys() {
		if name, _, dotted := strings.Cut(key, "."); !dotted || slices.Contains(listed, name) {
			continue
		} else if v := s.Peek(key).Hidden(); warned[name] {
			v.Notef("%s is left out", name)
		} else {
			v.Warnf("%s is not listed in %s, so Flume passes over it", name, list)
			warned[name] = true
		}
	}
}

// words returns the names in a list, each once.
func words(list draft.Value) (names []string) {
	if !list.Fixed() {
		return nil
	}
	for name := range strings.FieldsSeq(list.Text) {
		switch {
		case strings.HasPrefix(name, "#"):
			list.Warnf("a # begins a comment only at the start of a line; what follows it is left out")
			return names
		case len(names) == maxListed:
			list.Problemf("only the first %d are imported", maxListed)
			return names
		case strings.Contains(name, ","):
			list.Problemf("Flume parts names by spaces, not commas")
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names
}

// blockName returns a name that HCL takes and that no other block of the kind has.
func (a *agent) blockName(kind, wanted string) string {
	stem := notInName().ReplaceAllString(wanted, "_")
	if stem = stem[:min(len(stem), maxNameBytes)]; !draft.IsWord(stem) || stem[0] == '_' {
		stem = kind + "_" + strings.TrimLeft(stem, "_")
	}
	name := stem
	for n := 2; a.taken[kind+" "+strings.ToLower(name)]; n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	a.taken[kind+" "+strings.ToLower(name)] = true
	return name
}

// classes are Flume's own, less the package org.apache.flume, by which a type may be named in place of its alias.
var classes = map[string]string{
	"source.SpoolDirectorySource": "spooldir", "source.taildir.TaildirSource": "taildir", "source.ExecSource": "exec",
	"source.NetcatSource": "netcat", "source.NetcatUdpSource": "netcatudp", "source.http.HTTPSource": "http",
	"source.SyslogTcpSource": "syslogtcp", "source.SyslogUDPSource": "syslogudp", "source.MultiportSyslogTCPSource": "multiport_syslogtcp",
	"source.kafka.KafkaSource": "kafka", "channel.kafka.KafkaChannel": "kafka", "sink.kafka.KafkaSink": "kafka",
	"channel.MemoryChannel": "memory", "channel.file.FileChannel": "file", "channel.jdbc.JdbcChannel": "jdbc",
	"channel.SpillableMemoryChannel": "spillablememory",
	"sink.LoggerSink":                "logger", "sink.RollingFileSink": "file_roll", "sink.http.HttpSink": "http",
	"channel.ReplicatingChannelSelector": "replicating", "channel.MultiplexingChannelSelector": "multiplexing",
	"channel.LoadBalancingChannelSelector": "load_balancing", "sink.DefaultSinkProcessor": "default",
	"sink.FailoverSinkProcessor": "failover", "sink.LoadBalancingSinkProcessor": "load_balance",
	"interceptor.TimestampInterceptor$Builder": "timestamp", "interceptor.HostInterceptor$Builder": "host",
	"interceptor.StaticInterceptor$Builder": "static", "interceptor.RemoveHeaderInterceptor$Builder": "remove_header",
	"interceptor.RegexFilteringInterceptor$Builder": "regex_filter", "interceptor.RegexExtractorInterceptor$Builder": "regex_extractor",
	"interceptor.SearchAndReplaceInterceptor$Builder": "search_replace", "sink.solr.morphline.UUIDInterceptor$Builder": "uuid",
	"serialization.LineDeserializer$Builder": "line", "serialization.BodyTextEventSerializer$Builder": "text",
}

// alias returns a type's short name, in lower case.
func alias(kind draft.Value, standard string) string {
	for class, short := range classes {
		if strings.EqualFold(kind.Text, "org.apache.flume."+class) {
			return short
		}
	}
	return strings.ToLower(kind.Or(standard))
}

// refuse leaves out a whole part, for its type.
func refuse(s *draft.Scope, kind draft.Value, what string) {
	if !kind.IsSet() {
		kind.Problemf("Flume needs it, and runs without this %s", what)
	} else if kind.Fixed() {
		kind.Problemf("this %s has no counterpart%s", what, commentHint(kind))
	}
	s.Abandon("left out with its " + what)
}

// commentHint explains the two things that people take for syntax, and Java for text.
func commentHint(v draft.Value) string {
	if len(v.Text) > 1 && strings.HasPrefix(v.Text, `"`) && strings.Index(v.Text[1:], `"`) == len(v.Text)-2 {
		return "; quotes are part of a value"
	}
	if strings.Contains(v.Text, " #") || strings.Contains(v.Text, "\t#") {
		return "; a # begins a comment only at the start of a line"
	}
	return ""
}
