package flume

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const (
	// maxRepeatedBlocks bounds the steps of a source, times the blocks that it takes.
	maxRepeatedBlocks = 2000

	timestampHeader = "timestamp"
	eventMillis     = draft.Expr("unixmilli(event.time)")
)

// source is a Flume source, which may take several blocks that share its interceptors and routes.
type source struct {
	part
	agent  *agent
	inlets []*inlet

	// has holds the headers that Flume's events may have by now. With anyHeader, senders choose them.
	has       map[string]bool
	anyHeader bool
	// offered are those that Flume's source sets and ours does not. They are made only if they are read.
	offered map[string]draft.Expr
	// native are those that ours sets, and whether Flume's does too. With recordHeaders, ours may set any.
	native        map[string]bool
	recordHeaders bool
	// dated says that the event's time is not when it was read; isTime holds the headers that equal it.
	dated  bool
	isTime map[string]bool
	// loopsTo holds the brokers that it reads, while the header loopHeader names the topic that it read.
	loopsTo    []string
	loopHeader string

	// unbounded says that Flume's source takes lines of any length. largestRecord is the most that a sink asks to send.
	unbounded     bool
	largestRecord int64

	reads    []string
	timeFrom string        // the header that a sink takes the time from
	copies   []draft.Field // headers that a sink sends under another name

	parse    func() (before, after []*draft.Block) // steps around the source's own headers
	steps    []*draft.Block
	routes   []*draft.Block
	channels draft.Expr
}

// inlet is one source block.
type inlet struct {
	*draft.Block
	headers []draft.Field
}

var sourceTypes = map[string]func(*source){
	"spooldir": spooldir, "taildir": taildir, "exec": exec, "netcat": netcat, "netcatudp": netcatUDP, "http": httpSource,
	"syslogtcp": syslogTCP, "syslogudp": syslogUDP, "multiport_syslogtcp": multiportSyslog, "kafka": kafkaSource,
}

func (a *agent) newSource(p part) *source {
	s := &source{part: p, agent: a, has: map[string]bool{}, offered: map[string]draft.Expr{}, native: map[string]bool{}, isTime: map[string]bool{}}
	a.sources = append(a.sources, s)
	return s
}

func (a *agent) addSource(p part) {
	translate := sourceTypes[alias(p.Take("type"), "")]
	if translate == nil {
		// Whatever takes its place may set any header, so the sinks keep their steering.
		for _, name := range words(p.Peek("channels")) {
			if c := a.channels[name]; c != nil {
				standIn := a.newSource(p)
				standIn.anyHeader, c.in.feeders = true, append(c.in.feeders, standIn)
			}
		}
		refuse(p.Scope, p.kind, "source")
		return
	}
	s := a.newSource(p)
	translate(s)
	s.Omit("batchSize batchTimeout batchDurationMillis maxBatchCount", becauseBatches)
	s.Omit("backoffSleepIncrement maxBackoffSleep maxBackoff", "a source waits for input and for room by itself")
	s.intercept()
	s.selectChannels()
}

// open adds a source block. The suffix tells it from the others of this source.
func (s *source) open(kind, suffix string, native ...string) *inlet {
	block := s.Block
	if len(s.inlets) > 0 {
		block = block.Follow("")
	}
	in := &inlet{Block: block.Head("source", kind, s.agent.blockName("source", s.name+suffix))}
	s.inlets = append(s.inlets, in)
	for _, name := range native {
		s.native[name] = false // until give says that Flume's sets it too
	}
	return in
}

// give sets a header that the configuration asks for, on all blocks so far.
func (s *source) give(name string, value draft.Expr) {
	s.has[name] = true
	if value == header(name) {
		s.native[name] = true
		return
	}
	for _, in := range s.inlets {
		in.give(name, value)
	}
}

func (in *inlet) give(name string, value draft.Expr) {
	in.headers = append(slices.DeleteFunc(in.headers, func(f draft.Field) bool { return f.Name == name }), draft.Field{Name: name, Value: value})
}

func (s *source) offer(name string, value draft.Expr) {
	s.has[name], s.offered[name], s.isTime[name] = true, value, value == eventMillis
}

func (s *source) mayHave(header string) bool { return s.anyHeader || s.has[header] }

func (s *source) read(header string) {
	if !slices.Contains(s.reads, header) {
		s.reads = append(s.reads, header)
	}
}

// readTime asks that the event's time be that of a header, where there is one.
func (s *source) readTime(header string, by draft.Value) {
	if s.timeFrom != "" && s.timeFrom != header {
		by.Problemf("an event has one time, and that of the source %s comes from the header %s", s.name, s.timeFrom)
		return
	}
	if s.timeFrom = header; !s.isTime[header] {
		s.read(header)
	}
}

// finish writes the blocks within each source block.
func (s *source) finish() {
	var before, after []*draft.Block
	if s.parse != nil {
		before, after = s.parse()
	}
	after = append(after, s.steps...)
	if s.timeFrom != "" && s.mayHave(s.timeFrom) && !s.isTime[s.timeFrom] {
		after = append(after, draft.NewBlock("intercept", "timestamp").Set("from", header(s.timeFrom)).Set("format", draft.Quote("%Q")))
	}
	if len(s.copies) > 0 {
		after = append(after, draft.NewBlock("intercept", "headers").Set("set", draft.Object(s.copies...)))
	}
	if len(s.inlets)*(len(after)+len(s.routes)) > maxRepeatedBlocks {
		s.kind.Problemf("its interceptors and routes would be more than %d blocks, and are left out", maxRepeatedBlocks)
		after, s.routes = nil, nil
	}
	for _, in := range s.inlets {
		if s.unbounded && s.largestRecord > defaultEventBytes {
			in.Set("max_event_size", draft.Size(min(s.largestRecord, maxEventBytes)))
		}
		in.Set("channels", s.channels, s.Peek("channels"))
		in.Append(slices.Concat(before, s.ownHeaders(in), after, s.routes)...)
	}
}

// ownHeaders makes the headers that are read what Flume's source would have left.
func (s *source) ownHeaders(in *inlet) []*draft.Block {
	var remove []string
	for _, name := range slices.Sorted(maps.Keys(s.offered)) {
		if given := slices.ContainsFunc(in.headers, func(f draft.Field) bool { return f.Name == name }); !given && slices.Contains(s.reads, name) {
			in.give(name, s.offered[name])
		}
	}
	for _, name := range s.reads {
		shared, ours := s.native[name]
		set := slices.ContainsFunc(in.headers, func(f draft.Field) bool { return f.Name == name })
		if (ours || s.recordHeaders) && !shared && !set && name != "offset" {
			remove = append(remove, name)
		}
	}
	if len(in.headers)+len(remove) == 0 {
		return nil
	}
	block := draft.NewBlock("intercept", "headers")
	if len(in.headers) > 0 {
		block.Set("set", draft.Object(in.headers...))
	}
	if len(remove) > 0 {
		block.Set("remove", draft.Strings(remove...))
	}
	return []*draft.Block{block}
}

// header returns a header's value, which is empty if it is missing.
func header(name string) draft.Expr {
	if draft.IsWord(name) {
		return draft.Expr("event.headers." + name)
	}
	return draft.Exprf("event.headers[%s]", name)
}

func lookup(name string, standard draft.Expr) draft.Expr {
	return draft.Exprf("lookup(event.headers, %s, %s)", name, standard)
}
