//go:build linux && soak

package soak

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

// route tails files into a topic, through three blocks of one name. The channel is small, so that a WAL deletes files all
// the time. A change of local.turn restarts every source and sink, and resizes the channels.
func route(name, channel, paths, topic, delivery string) string {
	return fmt.Sprintf(`
source "tail" %[1]q {
  paths    = %[2]s
  poll     = ["1s", "900ms"][local.turn]
  channels = [channel.%[1]s]
}
channel %[5]q %[1]q { max_size = ["2MiB", "2100KiB"][local.turn] }
sink "kafka" %[1]q {
  channel  = channel.%[1]s
  brokers  = local.brokers
  topic    = %[3]q
  delivery = %[4]q
  linger   = ["20ms", "25ms"][local.turn]
}
`, name, paths, topic, delivery, channel)
}

var onceRoute = route("once", "wal", `["app.log", "job.log"]`, "aged", "exactly_once")

// A kill empties the memory channel, and its source must read those lines again.
var mortalPipeline = onceRoute + route("volatile", "memory", `["cron.log"]`, "sized", "at_least_once")

// Only the survivor takes syslog, since a kill loses what has not reached the channel.
var survivorPipeline = onceRoute + route("plain", "wal", `["web.log"]`, "sized", "at_least_once") + `
source "syslog" "devices" {
  listen       = local.syslog
  idle_timeout = ["1h", "2h"][local.turn]
  channels     = [channel.plain]
}
`

// shipper is an agent through all its runs. The logs that it tails lie in its home.
type shipper struct {
	*agenttest.Agent
	t          *testing.T
	name, home string
	monitor    monitor
	syslogAddr string

	brokers  []string
	pipeline string
	turn     int
}

func startShipper(t *testing.T, name string, brokers []string, pipeline string) *shipper {
	s := &shipper{
		t: t, name: name, home: t.TempDir(), monitor: monitor(agenttest.FreeAddr(t)), syslogAddr: agenttest.FreeAddr(t),
		brokers: brokers, pipeline: pipeline,
	}
	s.start()
	return s
}

func (s *shipper) write(extra string) (path string) {
	locals := fmt.Sprintf("locals {\nbrokers = [\"%s\"]\nsyslog = %q\nturn = %d\n}\n", strings.Join(s.brokers, `", "`), s.syslogAddr, s.turn)
	return agenttest.WritePipeline(s.t, s.home, locals+s.monitor.block()+s.pipeline+extra)
}

func (s *shipper) start() {
	s.Agent = agenttest.Start(s.t, s.write(""))
	s.awaitSum("millrace_ready", 1)
}

// reload adds text to the pipeline, and waits for a result: "applied" or "refused".
func (s *shipper) reload(extra, result string) {
	label := fmt.Sprintf("result=%q", result)
	before := s.monitor.await(s.t).Sum("millrace_reloads_total", label)
	s.write(extra)
	s.Signal(syscall.SIGHUP)
	s.awaitSum("millrace_reloads_total", before+1, label)
}

func (s *shipper) awaitSum(metric string, want float64, labels ...string) {
	agenttest.WaitUntilNil(s.t, fmt.Sprint(metric, labels, " of ", s.name), func() error {
		if s.Exited() {
			s.t.Fatalf("%s exited by itself, with status %d", s.name, s.Wait())
		}
		metrics, err := s.monitor.scrape(s.t.Context())
		if got := metrics.Sum(metric, labels...); err == nil && got != want {
			return fmt.Errorf("it is %v, want %v", got, want)
		}
		return err
	})
}
