package pipelines

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// wiring is the attributes that join a block to channels, whatever the block's type.
type wiring interface {
	// channels checks and returns the channels named, or nil after an error.
	channels(*hclconfig.Block) []hclconfig.ChannelName
}

type noWiring struct{}

func (*noWiring) channels(*hclconfig.Block) []hclconfig.ChannelName { return nil }

type sourceWiring struct {
	Channels []hclconfig.ChannelName `hcl:"channels,required"`
}

func (w *sourceWiring) channels(block *hclconfig.Block) []hclconfig.ChannelName {
	if len(w.Channels) == 0 {
		block.Errorf("channels", "a source needs at least one channel")
		return nil
	}
	for i, name := range w.Channels {
		if slices.Contains(w.Channels[:i], name) {
			block.Errorf("channels", "channel.%s is listed twice, and would get every event twice", name)
		}
	}
	return w.Channels
}

type sinkWiring struct {
	Channel hclconfig.ChannelName `hcl:"channel,required"`
}

func (w *sinkWiring) channels(block *hclconfig.Block) []hclconfig.ChannelName {
	if block.Failed("channel") {
		return nil
	}
	return []hclconfig.ChannelName{w.Channel}
}

// checkWiring finds channels that lead nowhere, and files with nothing to run.
func (l *loader) checkWiring(p *Pipeline, firstFile string) {
	if l.partial {
		return
	}
	if p.broker == nil && len(p.sources)+len(p.channels)+len(p.sinks) == 0 {
		l.problems.Errorf(hcl.Range{Filename: firstFile}, "there is nothing to run: add a broker, or a source, a channel and a sink")
	}
	for _, channel := range p.channels {
		if !mayJoin(p.sinks, channel.name) {
			channel.block.Errorf("", "no sink drains this channel; add a sink with channel = channel.%s", channel.name)
		}
		if !mayJoin(p.sources, channel.name) {
			channel.block.Warnf("", "no source feeds this channel, so it only drains what it already holds")
		}
		warnOfLoss(p.sources, channel)
	}
}

// warnOfLoss finds sources whose only copy of an event would be in a channel that a crash empties.
func warnOfLoss(sources []*part[component.Source], channel *part[component.Channel]) {
	if _, keeps := channel.settings.(component.Keeper); keeps {
		return
	}
	for _, source := range sources {
		_, ephemeral := source.settings.(component.Ephemeral)
		if ephemeral && slices.Contains(source.channels, hclconfig.ChannelName(channel.name)) {
			source.block.Warnf("channels", `a %s source can't read its input again, so what channel.%s holds is lost `+
				`in a crash, or a stop while its sink fails; a "wal" channel keeps it`, source.typeName, channel.name)
		}
	}
}

// mayJoin reports whether any part names the channel, or might once its own error is mended.
func mayJoin[C any](parts []*part[C], channel string) bool {
	return slices.ContainsFunc(parts, func(p *part[C]) bool {
		return p.channels == nil || slices.Contains(p.channels, hclconfig.ChannelName(channel))
	})
}
