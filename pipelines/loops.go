package pipelines

import (
	"net"
	"slices"
	"strings"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// bundled stands for the bundled broker among addresses.
const bundled = "bundled"

// checkLoops finds sources whose events come back to them through topics. It compares addresses as they are
// written, and looks no name up.
func (p *Pipeline) checkLoops() {
	for _, source := range p.sources {
		if sink := p.pathBack(source, source, map[*part[component.Source]]bool{}); sink != nil {
			_, topic := sink.settings.(component.TopicWriter).WritesTo()
			source.block.Errorf("", "this is a loop: what this source reads reaches sink %q, which writes it to topic %q "+
				"of the same brokers, where this source reads it again", sink.name, topic)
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
		if p.feeds(sink, goal) {
			return sink
		}
		for _, next := range p.sources {
			if seen[next] || !p.feeds(sink, next) {
				continue
			}
			if last := p.pathBack(next, goal, seen); last != nil {
				return last
			}
		}
	}
	return nil
}

func (p *Pipeline) feeds(sink *part[component.Sink], source *part[component.Source]) bool {
	writer, writesTopics := sink.settings.(component.TopicWriter)
	reader, readsTopics := source.settings.(component.TopicReader)
	if !writesTopics || !readsTopics || sink.block.Failed("brokers") || sink.block.Failed("topic") || source.block.Failed("brokers") {
		return false
	}
	to, topic := writer.WritesTo()
	from, reads := reader.ReadsFrom()
	to, from = p.places(to), p.places(from)
	return topic != "" && reads(topic) && slices.ContainsFunc(to, func(place string) bool { return slices.Contains(from, place) })
}

// places spells a block's brokers in one way.
func (p *Pipeline) places(brokers []string) (places []string) {
	if brokers == nil {
		places = append(places, bundled)
		if listener, ok := p.broker.(component.Listener); ok {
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
