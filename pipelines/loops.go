package pipelines

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// bundled stands for the bundled broker among addresses.
const bundled = "bundled"

// checkLoops finds sources whose events come back to them through topics or files. It compares addresses and paths
// as they are written, and looks no name up.
func (p *Pipeline) checkLoops() {
	for _, source := range p.sources {
		if sink := p.pathBack(source, source, map[*part[component.Source]]bool{}); sink != nil {
			source.block.Errorf("", "this is a loop: what this source reads reaches sink %q, which writes it to %s, "+
				"where this source reads it again", sink.name, p.link(sink, source))
		}
	}
}

// pathBack returns the last sink on a way from one source's events to the goal's input, or nil.
func (p *Pipeline) pathBack(from, goal *part[component.Source], seen map[*part[component.Source]]bool) *part[component.Sink] {
	seen[from] = true
	for _, sink := range p.sinks {
		if !slices.ContainsFunc(sink.channels, func(name hclconfig.ChannelName) bool { return slices.Contains(from.channels, name) }) {
			continue
		}
		if p.link(sink, goal) != "" {
			return sink
		}
		for _, next := range p.sources {
			if seen[next] || p.link(sink, next) == "" {
				continue
			}
			if last := p.pathBack(next, goal, seen); last != nil {
				return last
			}
		}
	}
	return nil
}

// link names a place that the sink writes and the source reads. It is empty if there is none.
func (p *Pipeline) link(sink *part[component.Sink], source *part[component.Source]) string {
	return cmp.Or(p.sharedTopic(sink, source), sharedFile(sink, source))
}

func sharedFile(sink *part[component.Sink], source *part[component.Source]) string {
	writer, writesFiles := sink.settings.(optional.FileWriter)
	reader, readsFiles := source.settings.(optional.FileReader)
	if !writesFiles || !readsFiles {
		return ""
	}
	paths := writer.SamplePaths()
	if i := slices.IndexFunc(paths, reader.ReadsFile); i >= 0 {
		return fmt.Sprintf("files such as %q", paths[i])
	}
	return ""
}

func (p *Pipeline) sharedTopic(sink *part[component.Sink], source *part[component.Source]) string {
	writer, writesTopics := sink.settings.(optional.TopicWriter)
	reader, readsTopics := source.settings.(optional.TopicReader)
	if !writesTopics || !readsTopics || sink.block.Failed("brokers") || sink.block.Failed("topic") || source.block.Failed("brokers") {
		return ""
	}
	to, topic := writer.WritesTo()
	from, reads := reader.ReadsFrom()
	to, from = p.places(to), p.places(from)
	if topic == "" || !reads(topic) || !slices.ContainsFunc(to, func(place string) bool { return slices.Contains(from, place) }) {
		return ""
	}
	return fmt.Sprintf("topic %q of the same brokers", topic)
}

// places spells a block's brokers in one way.
func (p *Pipeline) places(brokers []string) (places []string) {
	if brokers == nil {
		places = append(places, bundled)
	}
	if brokers == nil && p.broker != nil {
		if listener, ok := p.broker.settings.(optional.Listener); ok {
			brokers = listener.Addresses()
		}
	}
	for _, address := range brokers {
		host, port, err := net.SplitHostPort(strings.ToLower(address))
		if slices.Contains([]string{"", "localhost", "0.0.0.0", "::"}, host) {
			host = "127.0.0.1"
		}
		if err == nil {
			places = append(places, net.JoinHostPort(host, port))
		}
	}
	return places
}
