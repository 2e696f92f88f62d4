// Package kafkaserver translates a Kafka broker's server.properties. docs/import.md has the mapping.
package kafkaserver

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/broker"
)

// dirSuffix makes the name of a folder beside one of Kafka's. Within it, Kafka would not start again.
const dirSuffix = "-millrace"

// Recognizes reports whether a file has any of the keys that a broker's file is likely to.
func Recognizes(d *draft.Draft) bool {
	return slices.ContainsFunc(strings.Fields(`broker.id node.id listeners advertised.listeners log.dirs log.dir zookeeper.connect
		process.roles num.partitions log.retention.hours`), func(key string) bool { return d.Lookup(key) != nil })
}

type server struct {
	*draft.Scope
	id      int64
	members int // of the cluster that the result describes
}

// Translate writes a broker block.
func Translate(d *draft.Draft) {
	s := &server{Scope: d.Root().Section("", d.Root().Peek("listeners")), members: 1}
	s.Block.Head("broker")
	if s.Peek("config.providers").IsSet() {
		for _, v := range s.Matching("*") {
			if strings.Contains(v.Text, "${") {
				v.Hidden().Problemf("there are no configuration providers; write env() or file() in its place")
			}
		}
	}
	id := s.Take("node.id", "broker.id")
	if s.id = id.Int(-1, -1, 1<<31-1); s.id < 0 {
		s.id = 1
		id.Notef("ids are not generated; give each member of a cluster its own")
	}
	s.Block.Set("id", draft.Exprf("%d", s.id), id)
	controller := s.listeners()
	s.acl()
	s.cluster(controller)
	s.config()
	d.Close("the broker knows no such property")
}

// config lets the broker judge each property that is left.
func (s *server) config() {
	fields := s.logDirs()
	s.Omit("metadata.log.dir", "the metadata is in the data directory")
	s.omitCopiesWithoutBrokers()
	s.Omit("confluent.support.* confluent.metrics.* kafka.timeline.* kafka.ganglia.* external.kafka.metrics.*", "it is a metrics reporter's; the monitor block serves metrics")
	s.Omit("log.cleanup.interval.mins", "Kafka no longer reads it")
	for _, v := range s.Matching("confluent.*") {
		v.Hidden().Problemf("it is Confluent's own, and has no counterpart")
	}
	for _, key := range s.Keys() {
		v, accepted := s.Take(key), true
		broker.Config{Properties: map[string]string{key: v.Text}}.Check(func(_, message string, warning bool) {
			switch accepted = false; {
			case warning:
				v.Notef("%s", strings.TrimPrefix(message, key+" has no effect: "))
			case !strings.Contains(key, "."):
				v.Hidden().Problemf("it is no property of Kafka's; is a # or a backslash missing?")
			default:
				v.Hidden().Problemf("%s", message)
			}
		})
		if accepted {
			fields = append(fields, draft.Field{Name: key, Value: literal(v.Text)})
		}
	}
	if len(fields) > 0 {
		s.Block.Set("config", draft.Object(fields...))
	}
}

func literal(text string) draft.Expr {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(number, 10) == text || text == "true" || text == "false" {
		return draft.Expr(text)
	}
	return draft.Quote(text)
}

// logDirs never names a folder of Kafka's, or one within it.
func (s *server) logDirs() []draft.Field {
	v := s.Take("log.dirs", "log.dir")
	var theirs, ours []string
	for _, dir := range commaList(v.Text) {
		theirs = append(theirs, path.Clean(strings.ReplaceAll(dir, `\`, "/")))
	}
	taken := theirs
	if metadata := s.Peek("metadata.log.dir"); metadata.IsSet() {
		taken = append(slices.Clone(theirs), path.Clean(metadata.Text))
	}
	for _, dir := range theirs {
		beside := dir + dirSuffix
		inTheirs := slices.ContainsFunc(taken, func(other string) bool {
			return other == "." || strings.HasPrefix(beside+"/", strings.TrimSuffix(other, "/")+"/")
		})
		if inTheirs || strings.HasPrefix(dir, "/tmp/kafka-") || strings.HasPrefix(dir, "/tmp/kraft-") {
			ours = nil
			break
		} else if !slices.Contains(ours, beside) {
			ours = append(ours, beside)
		}
	}
	const empty = "Kafka's folders are neither read nor written, so the broker starts without topics, offsets, users or ACLs"
	if ours == nil {
		v.Warnf("%s. Its partitions are in the data directory", empty)
		return nil
	}
	v.Warnf("%s. Its own are beside them; see that those are on the disks that you mean", empty)
	return []draft.Field{{Name: "log.dirs", Value: draft.Quote(strings.Join(ours, ","))}}
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
