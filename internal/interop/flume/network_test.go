//go:build interop

package flume

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
)

var syslogMessages = []string{
	"<34>Oct  1 22:14:15 web-1 su[7]: 登录 failed",
	"<165>1 2025-10-11T22:14:15+08:00 db.example.com app 12 ID47 [x@1 a=\"b\"] started",
	"<13>2025-03-03T10:00:00.123Z 10.0.0.9 cron: ran",
}

func TestSyslog(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources = r udp many whole
a.sources.r.type = syslogtcp
a.sources.r.host = 127.0.0.1
a.sources.r.port = @TCP@
a.sources.r.clientIPHeader = key
a.sources.udp.type = syslogudp
a.sources.udp.host = 127.0.0.1
a.sources.udp.port = @UDP@
a.sources.udp.keepFields = priority version hostname
a.sources.udp.channels = c
a.sources.many.type = multiport_syslogtcp
a.sources.many.host = 127.0.0.1
a.sources.many.ports = @ONE@ @TWO@
a.sources.many.keepFields = timestamp
a.sources.many.channels = c
a.sources.whole.type = syslogtcp
a.sources.whole.host = 127.0.0.1
a.sources.whole.port = @WHOLE@
a.sources.whole.keepFields = all
a.sources.whole.channels = c
a.sinks.k.kafka.topic = syslog-%{Facility}-%{Severity}-%{host}-%m%d%H%M
a.sinks.k.header.priority = priority
a.sinks.k.header.version = version
a.sinks.k.header.Priority = Priority
`,
		after: func(h *host) {
			for _, port := range []string{"@TCP@", "@ONE@", "@TWO@", "@WHOLE@"} {
				h.send(port, strings.Join(syslogMessages, "\n")+"\n")
			}
			h.sendDatagrams("@UDP@", syslogMessages...)
		},
		records: 15, unordered: true,
	})
}

func TestSyslogWithoutAUsualHead(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = syslogtcp
a.sources.r.host = 127.0.0.1
a.sources.r.port = @TCP@
a.sinks.k.kafka.topic = syslog-%{Facility}-%{Severity}-%{host}
`,
		after: func(h *host) {
			h.send("@TCP@", "<14>Warning: fan\nno priority\n<189>42: r1: *Mar  3 10:00:00.123: %LINK-3-UPDOWN: down\n<14>1 - - app - - - bare\n")
		},
		records: 4,
	})
}

func TestNetcat(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources = r udp
a.sources.r.type = netcat
a.sources.r.bind = 127.0.0.1
a.sources.r.port = @TCP@
a.sources.r.encoding = GBK
a.sources.udp.type = netcatudp
a.sources.udp.bind = 127.0.0.1
a.sources.udp.port = @UDP@
a.sources.udp.channels = c
`,
		after: func(h *host) {
			h.send("@TCP@", "one\n\xd6\xd0\xce\xc4\n")
			h.sendDatagrams("@UDP@", "packet\n", "bare")
		},
		records: 4, unordered: true,
	})
}

func TestHeadersOfHTTPEventsSteerTheSink(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = http
a.sources.r.bind = 127.0.0.1
a.sources.r.port = @HTTP@
a.sources.r.interceptors = i
a.sources.r.interceptors.i.type = timestamp
a.sources.r.interceptors.i.preserveExisting = true
a.sinks.k.kafka.topic = day-%y%m%d%{app}
a.sinks.k.partitionIdHeader = shard
`,
		before: func(h *host) { agenttest.CreateTopic(h.t, h.broker.Addr, "wide", 7, 1, nil) },
		after: func(h *host) {
			h.dial("@HTTP@")
			agenttest.WaitFor(h.t, "the events to be taken", func() bool {
				response, err := http.Post(h.fill("http://127.0.0.1:@HTTP@/"), "application/json", strings.NewReader(`[
					{"headers": {"timestamp": "1700000000000", "app": "shop"}, "body": "中文"},
					{"headers": {"timestamp": "1700000000000", "key": ""}, "body": "two\nlines"},
					{"headers": {"topic": "wide", "key": "ann"}, "body": "by key"},
					{"headers": {"topic": "wide", "key": "张三"}, "body": "by key"},
					{"headers": {"topic": "wide", "key": "ann", "shard": "5"}, "body": "by header"}]`))
				return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
			})
		},
		records: 5,
	})
}

func (h *host) produce(records ...*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.broker.Addr), kgo.AllowAutoTopicCreation())
	h.must(err)
	defer client.Close()
	h.must(client.ProduceSync(h.t.Context(), records...).FirstErr())
}

func TestKafkaSource(t *testing.T) {
	compare(t, shape{
		config: toKafka + `
a.sources.r.type = org.apache.flume.source.kafka.KafkaSource
a.sources.r.kafka.bootstrap.servers = @BROKER@
a.sources.r.kafka.topics.regex = in-\\d
a.sources.r.kafka.consumer.auto.offset.reset = earliest
a.sources.r.topicHeader = from
a.sources.r.header.trace = trace-id
a.sinks.k.kafka.topic = copy-%{from}-%{partition}%{other}
a.sinks.k.header.trace = trace
a.sinks.k.header.offset = offset
`,
		before: func(h *host) {
			h.produce(&kgo.Record{Topic: "in-1", Value: []byte("plain")}, &kgo.Record{Topic: "in-12", Value: []byte("unread")},
				&kgo.Record{Topic: "in-1", Key: []byte("k"), Value: []byte("\xff"), Headers: []kgo.RecordHeader{
					{Key: "trace-id", Value: []byte("t1")}, {Key: "other", Value: []byte("unseen")}}})
		},
		records: 5,
	})
}

func TestKafkaChannel(t *testing.T) {
	compare(t, shape{
		config: `
a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = spooldir
a.sources.r.spoolDir = @DIR@/in
a.sources.r.basenameHeader = true
a.sources.r.basenameHeaderKey = key
a.sources.r.fileHeader = true
a.sources.r.channels = c
a.channels.c.type = org.apache.flume.channel.kafka.KafkaChannel
a.channels.c.kafka.bootstrap.servers = @BROKER@
a.channels.c.parseAsFlumeEvent = false
a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.k.channel = c
a.sinks.k.kafka.bootstrap.servers = @BROKER@
a.sinks.k.kafka.topic = out%{file}%{topic}
`,
		before: func(h *host) {
			h.produce(&kgo.Record{Topic: "flume-channel", Value: []byte("from another producer")})
			h.append("in/a.log", "1\n2\n")
		},
		records: 6,
	})
}
