//go:build interop

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

const (
	user     = "admin"
	password = "pässword: 密码"
	// markup can be a file's name too, so it has no slash.
	markup = `"'><img src=x onerror=window.injected=1><script>window.injected=2`
)

const pipeline = `
broker {
  listen         = %q
  min_free_space = "1MiB"
  config         = { "offsets.topic.num.partitions" = 1 }
}
monitor {
  listen = %q
  users  = { %s = %q }
}
source "tail" "app" {
  paths    = ["logs/*.log"]
  channels = [channel.buffer, channel.spare]
}
source "spooldir" "inbox" {
  dir             = "inbox"
  charset         = "GBK"
  on_decode_error = "dead_letter"
  channels        = [channel.buffer]
}
channel "wal" "buffer" {}
channel "wal" "spare" {}
sink "kafka" "out" {
  channel   = channel.buffer
  topic     = "logs"
  partition = 0
  key       = event.headers.basename
  headers   = ["basename", "offset"]
}
sink "http" "collector" {
  channel = channel.spare
  url     = %q
}
`

// site is an agent that ships two sources to its own broker, and one also to a collector that is failing.
type site struct {
	*agenttest.Agent
	t               *testing.T
	dir, file       string
	broker, monitor string
}

func startSite(t *testing.T) *site {
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "维护中 "+markup, http.StatusServiceUnavailable)
	}))
	t.Cleanup(collector.Close)
	s := &site{t: t, dir: t.TempDir(), broker: agenttest.FreeAddr(t), monitor: agenttest.FreeAddr(t)}
	for _, folder := range []string{"logs", "inbox"} {
		if err := os.Mkdir(filepath.Join(s.dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	text := fmt.Sprintf(pipeline, s.broker, s.monitor, user, password, collector.URL)
	withoutSinks, _, _ := strings.Cut(text, "source ") // a sink would make the topic itself
	s.file = agenttest.WritePipeline(t, s.dir, withoutSinks)
	s.start()
	agenttest.CreateTopic(t, s.broker, "logs", 3, 1, map[string]string{"retention.ms": "86400000"})
	s.Stop()
	s.file = agenttest.WritePipeline(t, s.dir, text)
	s.start()
	return s
}

func (s *site) start() {
	s.Agent = agenttest.Start(s.t, s.file)
	s.AwaitListener(s.monitor)
	agenttest.WaitFor(s.t, "readiness", func() bool {
		_, err := agenttest.Ask(s.t.Context(), s.broker, kmsg.NewPtrMetadataRequest())
		return err == nil
	})
}

func (s *site) root() string { return "http://" + s.monitor + "/" }

// proxiedRoot is under a path of another server, which has nothing else.
func (s *site) proxiedRoot() string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.monitor})
	server := httptest.NewServer(http.StripPrefix("/tools/millrace", proxy))
	s.t.Cleanup(server.Close)
	return server.URL + "/tools/millrace/"
}

func (s *site) write(name, lines string) {
	s.t.Helper()
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.WriteString(lines)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

// join makes a group whose one member commits the topic's first record, and reads no further.
func (s *site) join(group string) {
	client := s.client(kgo.ConsumerGroup(group), kgo.ClientID(group), kgo.ConsumeTopics("logs"), kgo.DisableAutoCommit())
	if err := client.CommitRecords(s.t.Context(), client.PollRecords(s.t.Context(), 1).Records()...); err != nil {
		s.t.Fatal(err)
	}
}
