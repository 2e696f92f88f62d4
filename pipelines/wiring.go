package pipelines

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// sourceWiring joins a source of any type to channels.
type sourceWiring struct {
	Channels     []hclconfig.ChannelName `hcl:"channels,required"`
	Interceptors []*hclsyntax.Block      `hcl:"intercept,block"`
	Routes       []*hclsyntax.Block      `hcl:"route,block"`
}

// sinkWiring joins a sink of any type to its channel.
type sinkWiring struct {
	Channel       hclconfig.ChannelName `hcl:"channel,required"`
	Priority      int                   `hcl:"priority"`
	FailoverAfter time.Duration         `hcl:"failover_after" max:"1h"`
}

const defaultFailoverAfter = 5 * time.Second

func (l *loader) decodeSource(p *part[component.Source], syntax *hclsyntax.Block) {
	var w sourceWiring
	p.block = l.scope.Decode(syntax, p.settings, &w)
	p.shaping = &shaping{otherwise: checkChannels(p.block, w.Channels, "a source needs at least one channel")}
	for _, block := range w.Interceptors {
		if interceptor := l.loadInterceptor(block); interceptor != nil {
			p.shaping.interceptors = append(p.shaping.interceptors, interceptor)
		}
	}
	for _, block := range w.Routes {
		p.shaping.routes = append(p.shaping.routes, l.loadRoute(block))
	}
	p.channels = p.shaping.channels()
}

func (l *loader) decodeChannel(p *part[component.Channel], syntax *hclsyntax.Block) {
	p.block = l.scope.Decode(syntax, p.settings)
}

func (l *loader) decodeSink(p *part[component.Sink], syntax *hclsyntax.Block) {
	p.sinkWiring.FailoverAfter = defaultFailoverAfter
	if p.block = l.scope.Decode(syntax, p.settings, &p.sinkWiring); !p.block.Failed("channel") {
		p.channels = []hclconfig.ChannelName{p.sinkWiring.Channel}
	}
}

// checkChannels returns the value of a channels attribute, or nil if it names none.
func checkChannels(block *hclconfig.Block, names []hclconfig.ChannelName, ifEmpty string) []hclconfig.ChannelName {
	if len(names) == 0 {
		block.Errorf("channels", "%s", ifEmpty)
		return nil
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			block.Errorf("channels", "channel.%s is listed twice, and would get every event twice", name)
		}
	}
	return names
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
			source.block.Warnf("channels", `this %s source can't read its input again, so what channel.%s holds is lost `+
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
