package monitor

import "github.com/millrace/millrace/internal/live"

var (
	buildInfo           = metric("build_info", "Always 1.", "version", "goversion")
	startTime           = metric("start_time_seconds", "When the agent started, in Unix time.")
	ready               = metric("ready", "1 if /readyz says ready.")
	reloads             = metric("reloads_total", "Reloads of the pipeline, by whether they were applied or refused.", "result")
	lastReloadOK        = metric("last_reload_successful", "0 if the last reload was refused, so that the files differ from what runs.")
	monitorFailedLogins = metric("monitor_failed_logins_total", "Wrong names or passwords on the monitor's port.")

	blockInfo      = metric("block_info", "Always 1.", "block", "kind", "type")
	blockState     = metric("block_state", "1 for the state that the block is in.", "block", "state")
	blockLastError = metric("block_last_error_timestamp_seconds", "When the block last had an error, in Unix time.", "block")

	sourceEvents = metric("source_events_total", "Events that the source has emitted.", "source")
	sourceBytes  = metric("source_bytes_total", "Bytes in the bodies of those events.", "source")
	sourceLag    = metric("source_lag_bytes", "Input that the source knows of and has not committed.", "source")

	channelEvents    = metric("channel_events_total", "Events that the channel has been given.", "channel")
	channelBytes     = metric("channel_bytes_total", "Bytes in the bodies of those events.", "channel")
	channelBacklog   = metric("channel_backlog_bytes", "What the channel holds and no sink has acknowledged.", "channel")
	channelCapacity  = metric("channel_capacity_bytes", "The channel's max_size.", "channel")
	channelUntilFull = metric("channel_time_until_full_seconds", "At the present rate; 0 while the channel is full, and else absent unless it is filling.", "channel")
	channelSinks     = metric("channel_working_sinks", "The channel's sinks that can deliver.", "channel")

	sinkEvents  = metric("sink_events_total", "Events that the sink has acknowledged.", "sink")
	sinkBytes   = metric("sink_bytes_total", "Bytes in the bodies of those events.", "sink")
	sinkBacklog = metric("sink_backlog_bytes", "What the sink keeps on disk for topics that are refused.", "sink")

	storeUsed     = metric("dead_letter_store_bytes", "What the dead-letter store holds.")
	storeCapacity = metric("dead_letter_store_capacity_bytes", "The dead-letter store's max_size.")
)

// statesOf has the states that each kind of block can be in.
var statesOf = map[string][]live.State{
	"source":      {live.Well, live.Failing, live.Waiting},
	"channel":     {live.Well, live.Failing, live.Full},
	"sink":        {live.Well, live.Failing, live.Standby},
	"dead_letter": {live.Well, live.Failing, live.Full},
	"broker":      {live.Well, live.Failing},
}

func (s scrape) agent(o observation) {
	s.putTime(startTime, o.Started)
	s.putFlag(ready, len(o.obstacles()) == 0)
	s.put(reloads, o.Reloads, "applied")
	s.put(reloads, o.FailedReloads, "refused")
	s.putFlag(lastReloadOK, o.LastReload == nil || o.LastReload.Error == "")
}

func (s scrape) block(o observation, b live.Block) {
	s.put(blockInfo, 1, b.ID(), b.Kind, b.Type)
	for _, state := range statesOf[b.Kind] {
		s.putFlag(blockState, b.State == state, b.ID(), string(state))
	}
	if b.LastError != nil {
		s.putTime(blockLastError, b.LastError.Last, b.ID())
	}
	s.counters(b)
	switch b.Kind {
	case "source":
		s.put(sourceEvents, b.Flow.Events, b.Name)
		s.put(sourceBytes, b.Flow.Bytes, b.Name)
		s.put(sourceLag, b.LagBytes, b.Name)
	case "channel":
		s.channel(b, o.workingSinks(b.Name))
	case "sink":
		s.put(sinkEvents, b.Flow.Events, b.Name)
		s.put(sinkBytes, b.Flow.Bytes, b.Name)
		s.put(sinkBacklog, b.LagBytes, b.Name)
	case "dead_letter":
		if b.Fill != nil {
			s.put(storeUsed, b.Fill.Bytes)
			s.put(storeCapacity, b.Fill.MaxBytes)
		}
	}
}

func (s scrape) channel(b live.Block, workingSinks int) {
	s.put(channelEvents, b.Flow.Events, b.Name)
	s.put(channelBytes, b.Flow.Bytes, b.Name)
	s.put(channelSinks, int64(workingSinks), b.Name)
	if b.Fill == nil {
		return
	}
	s.put(channelBacklog, b.Fill.Bytes, b.Name)
	s.put(channelCapacity, b.Fill.MaxBytes, b.Name)
	if b.State == live.Full {
		s.put(channelUntilFull, 0, b.Name)
	} else if b.Fill.SecondsUntilFull != nil {
		s.putFloat(channelUntilFull, *b.Fill.SecondsUntilFull, b.Name)
	}
}
