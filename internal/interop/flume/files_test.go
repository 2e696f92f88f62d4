//go:build interop

package flume

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func (h *host) awaitNames(want ...string) (names []string) {
	agenttest.WaitUntilNil(h.t, "the files to be finished", func() error {
		names, _ = filepath.Glob(h.path("in/[^.]*"))
		for i := range names {
			names[i] = filepath.Base(names[i])
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("there are %q", names)
		}
		return nil
	})
	return names
}

func TestSpooledGBK(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sources.r.deletePolicy = never
a.sources.r.fileSuffix = .COMPLETED
a.sources.r.ignorePattern = ^(.)*\\.tmp$
a.sources.r.inputCharset = GBK
a.sinks.k.kafka.topic = logs
a.sinks.k.kafka.flumeBatchSize = 20
a.sinks.k.kafka.producer.acks = 1
`,
		before: func(h *host) {
			h.append("in/a.log", "\xcf\xb5\xcd\xb3 one\n\n\xd6\xd0\xce\xc4 last")
			h.append("in/b.tmp", "not yet\n")
			h.append("in/c.tmp.log", "two\n")
		},
		records: 4, unordered: true,
		also: func(h *host) []string { return h.awaitNames("a.log.COMPLETED", "b.tmp", "c.tmp.log.COMPLETED") },
	})
}

func TestSpoolPatternsMatchWholeNames(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sources.r.deletePolicy = immediate
a.sources.r.includePattern = app-\\d+\\.log
a.sources.r.ignorePattern = -7
a.sources.r.basenameHeader = true
a.sources.r.basenameHeaderKey = key
a.sources.r.decodeErrorPolicy = IGNORE
a.sinks.k.kafka.topic = logs%{file}
`,
		before: func(h *host) {
			for _, name := range []string{"app-7.log", "app-12.log", "app-1x.log", "myapp-1.log"} {
				h.append("in/"+name, "from \xff"+name+"\n")
			}
		},
		records: 2, unordered: true,
		also: func(h *host) []string { return h.awaitNames("app-1x.log", "myapp-1.log") },
	})
}

func TestTaildirGroupsAndHeaders(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = TAILDIR
a.sources.r.positionFile = @DIR@/position.json
a.sources.r.filegroups = shop pay numbered
a.sources.r.filegroups.shop = @DIR@/in/.*\\.log
a.sources.r.filegroups.pay = @DIR@/in2/(in|out).log
a.sources.r.filegroups.numbered = @DIR@/in2/n\\d+
a.sources.r.headers.shop.topic = shop
a.sources.r.headers.pay.key = pay
a.sources.r.headers.numbered.topic = numbered
a.sources.r.fileHeader = true
a.sources.r.byteOffsetHeader = true
a.sinks.k.kafka.topic = rest
a.sinks.k.header.file = origin
a.sinks.k.header.byteoffset = byteoffset
`,
		before: func(h *host) {
			for _, name := range []string{"in/a.log", "in/a.txt", "in2/in.log", "in2/other.log", "in2/n12", "in2/n1x"} {
				h.append(name, name+" \xd6\xd0\r\nsecond\n")
			}
		},
		records: 6,
	})
}

func TestAChangeOverNeitherRepeatsNorSkips(t *testing.T) {
	t.Parallel()
	const config = toKafka + `
a.sources.r.type = TAILDIR
a.sources.r.positionFile = @DIR@/position.json
a.sources.r.filegroups = f
a.sources.r.filegroups.f = @DIR@/in/.*\\.log
a.sinks.k.kafka.topic = logs
`
	h := newHost(t)
	h.append("in/a.log", "1\n2\n")
	h.append("in/b.log", "3\n4 begun")
	h.startFlume(config)
	h.await(3)
	h.stop()
	h.append("in/a.log", "5\n")
	h.append("in/b.log", " and ended\n")
	h.append("in/c.log", "6\n")
	h.startImported(config)
	h.await(6)
	h.stop()
	got := agenttest.ReadTopic(t, h.broker.Addr, "logs")[0].Values()
	if slices.Sort(got); !slices.Equal(got, []string{"1", "2", "3", "4 begun and ended", "5", "6"}) {
		t.Errorf("the topic holds %q", got)
	}
}

func TestCommands(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources = r plain follow
a.sources.r.type = exec
a.sources.r.shell = /bin/sh -c
a.sources.r.command = for n in 1 2; do echo "turn ${n}"; done
a.sources.plain.type = exec
a.sources.plain.command = echo "a   b" $HOME
a.sources.plain.channels = c
a.sources.follow.type = exec
a.sources.follow.command = tail -F -c +0 @DIR@/in/app.log
a.sources.follow.batchTimeout = 100
a.sources.follow.channels = c
`,
		before:  func(h *host) { h.append("in/app.log", "old\n") },
		after:   func(h *host) { h.await(4); h.append("in/app.log", "new\n") },
		records: 5, unordered: true,
	})
}

func TestInterceptorsAndMultiplexing(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.channels = c errors
a.sinks = k alarm
a.sources.r.channels = c errors
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sources.r.interceptors = quiet mask fields ip name site again drop
a.sources.r.interceptors.quiet.type = REGEX_FILTER
a.sources.r.interceptors.quiet.regex = (?i)\\bdebug\\b|\u5fc3\u8df3
a.sources.r.interceptors.quiet.excludeEvents = true
a.sources.r.interceptors.mask.type = search_replace
a.sources.r.interceptors.mask.searchPattern = (\\p{Digit}{3})\\d{4}(?<end>[0-4[5-9]]{4})
a.sources.r.interceptors.mask.replaceString = $10\\$-${end}
a.sources.r.interceptors.fields.type = regex_extractor
a.sources.r.interceptors.fields.regex = ^(\\S+ \\S+) (\\w+) user=(\\p{IsHan}+|\\w+)
a.sources.r.interceptors.fields.serializers = t l u
a.sources.r.interceptors.fields.serializers.t.name = timestamp
a.sources.r.interceptors.fields.serializers.t.type = org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer
a.sources.r.interceptors.fields.serializers.t.pattern = yyyy-MM-dd HH:mm:ss,SSS
a.sources.r.interceptors.fields.serializers.l.name = log.level
a.sources.r.interceptors.fields.serializers.u.name = key
a.sources.r.interceptors.ip.type = host
a.sources.r.interceptors.name.type = static
a.sources.r.interceptors.name.key = x-name
a.sources.r.interceptors.site.type = static
a.sources.r.interceptors.site.key = site
a.sources.r.interceptors.site.value = \u5317\u4eac "%{x}" \ud83d\ude00
a.sources.r.interceptors.again.type = static
a.sources.r.interceptors.again.key = site
a.sources.r.interceptors.again.value = kept out
a.sources.r.interceptors.drop.type = remove_header
a.sources.r.interceptors.drop.matching = x-.*|ite
a.sources.r.selector.type = multiplexing
a.sources.r.selector.header = log.level
a.sources.r.selector.mapping.ERROR = c errors
a.sources.r.selector.mapping.INFO = c
a.channels.errors.type = file
a.channels.errors.minimumRequiredSpace = 1048576
a.sinks.k.kafka.topic = logs-%{log.level}-%Y.%n.%e-%k%M_%b%j%p-%t-%s
a.sinks.k.header.host = host
a.sinks.k.header.site = site
a.sinks.k.header.x-name = x-name
a.sinks.k.header.timestamp = when
a.sinks.alarm.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.alarm.channel = errors
a.sinks.alarm.brokerList = @BROKER@
a.sinks.alarm.topic = alarms
a.sinks.alarm.requiredAcks = -1
a.sinks.alarm.timestampHeader = timestamp
`,
		before: func(h *host) {
			h.append("in/a.log", "2025-03-04 05:06:07,089 INFO user=ann phone 13812345678\n"+
				"2025-03-04 05:06:08,000 INFO user=ann Debug\n2025-03-04 05:06:08,000 INFO user=ann 心跳\n"+
				"2025-03-04 05:06:09,000 WARN user=ann has no mapping\nno fields\n2025-11-30 23:59:59,999 ERROR user=张三 failed\n")
		},
		records: 3,
	})
}

func TestFileAndHTTPSinks(t *testing.T) {
	var mu sync.Mutex
	var requests []string
	compare(t, shape{
		config: `
a.sources = r
a.channels = c d
a.sinks = roll post
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sources.r.channels = c d
a.channels.c.type = memory
a.channels.d.type = memory
a.sinks.roll.type = file_roll
a.sinks.roll.channel = c
a.sinks.roll.sink.directory = @DIR@/out
a.sinks.roll.sink.rollInterval = 1
a.sinks.roll.sink.pathManager.prefix = app-
a.sinks.roll.sink.pathManager.extension = txt
a.sinks.post.type = http
a.sinks.post.channel = d
a.sinks.post.endpoint = @URL@/in?x=1
a.sinks.post.contentTypeHeader = application/json
a.sinks.post.rollback.200 = false
a.sinks.post.backoff.200 = false
a.sinks.post.rollback.4XX = false
`,
		before: func(h *host) {
			requests = nil
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				mu.Lock()
				defer mu.Unlock()
				requests = append(requests, fmt.Sprintf("%s %s %s %s %q", r.Method, r.URL, r.Header["Content-Type"], r.Header["Accept"], body))
				if string(body) == "bad" {
					http.Error(w, "no", http.StatusTeapot)
				}
			}))
			h.t.Cleanup(server.Close)
			h.values["@URL@"] = server.URL
			h.append("in/a.log", "{\"a\":1}\nbad\n中文\n")
		},
		also: func(h *host) []string {
			var rolled string
			agenttest.WaitFor(h.t, "the files and requests", func() bool {
				rolled = ""
				names, _ := filepath.Glob(h.path("out/app-*.txt"))
				for _, name := range names {
					content, _ := os.ReadFile(name)
					rolled += string(content)
				}
				mu.Lock()
				defer mu.Unlock()
				return strings.Count(rolled, "\n") >= 3 && len(requests) >= 3
			})
			mu.Lock()
			defer mu.Unlock()
			return append([]string{rolled}, requests...)
		},
	})
}

func TestFailoverPrefersTheHigherPriority(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sinks = down k low
a.sinkgroups = g
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sinks.down.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.down.channel = c
a.sinks.down.kafka.bootstrap.servers = 127.0.0.1:@NOBODY@
a.sinks.down.kafka.producer.max.block.ms = 300
a.sinks.k.kafka.topic = second
a.sinks.low.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.low.channel = c
a.sinks.low.kafka.bootstrap.servers = @BROKER@
a.sinks.low.kafka.topic = third
a.sinkgroups.g.sinks = down k low
a.sinkgroups.g.processor.type = failover
a.sinkgroups.g.processor.priority.down = 10
a.sinkgroups.g.processor.priority.k = 5
`,
		before:  func(h *host) { h.append("in/a.log", "1\n2\n3\n") },
		records: 3,
	})
}

// balanced has a second sink, l, and leaves its channel open.
func balanced(config string) shape {
	return shape{
		config: toKafka + `
a.sinks = k l
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sinks.l.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.l.brokerList = @BROKER@
` + config,
		before: func(h *host) {
			for i := range 64 {
				h.append("in/a.log", fmt.Sprintln(i))
			}
		},
		records: 64, unordered: true,
	}
}

func TestBalancedSinksDeliverEachEventOnce(t *testing.T) {
	compare(t, balanced("a.sinks.l.channel = c\na.sinkgroups = g\na.sinkgroups.g.sinks = k l\na.sinkgroups.g.processor.type = load_balance\n"))
}

// Flume 1.11.0 refuses to set up a spooldir source with this selector, so there is nothing to compare with.
func TestBalancedChannelsShareTheEvents(t *testing.T) {
	t.Parallel()
	records := balanced(`
a.channels = c d
a.channels.d.type = memory
a.sources.r.channels = c d
a.sources.r.selector.type = load_balancing
a.sinks.k.topic = one
a.sinks.l.topic = two
a.sinks.l.channel = d
`).run(t, (*host).startImported)
	bodies, topics := map[string]bool{}, map[string]bool{}
	for _, record := range records {
		words := strings.Fields(record)
		topics[words[0]], bodies[words[len(words)-1]] = true, true
	}
	if len(bodies) != 64 || len(topics) != 2 {
		t.Errorf("delivered %q", records)
	}
}
