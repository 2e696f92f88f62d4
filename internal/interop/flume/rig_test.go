//go:build interop

package flume

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apacheflume"
)

var placeholder = regexp.MustCompile(`@[A-Z0-9]+@`)

// toKafka ends a configuration whose source is r.
const toKafka = `
a.sources = r
a.channels = c
a.sinks = k
a.sources.r.channels = c
a.channels.c.type = memory
a.channels.c.capacity = 10000
a.channels.c.transactionCapacity = 1000
a.sinks.k.channel = c
a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.k.kafka.bootstrap.servers = @BROKER@
`

// host is a folder, a broker and ports, on which either program runs a configuration.
type host struct {
	t      *testing.T
	dir    string
	broker *agenttest.Broker
	values map[string]string // of the placeholders; any other is a free port
	begun  time.Time
	stop   func()
}

func newHost(t *testing.T) *host {
	cluster := agenttest.StartCluster(t, 1, nil)
	h := &host{t: t, dir: t.TempDir(), broker: cluster.Brokers[0], begun: time.Now().Add(-time.Minute)}
	h.values = map[string]string{"@DIR@": h.dir, "@BROKER@": h.broker.Addr}
	for _, name := range []string{"in", "in2", "out"} {
		h.must(os.Mkdir(h.path(name), 0o700))
	}
	return h
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if h.values[name] == "" {
			_, h.values[name], _ = net.SplitHostPort(agenttest.FreeAddr(h.t))
		}
		return h.values[name]
	})
}

func (h *host) append(name, text string) {
	file, err := os.OpenFile(h.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	h.must(err)
	_, err = file.WriteString(text)
	h.must(err)
	h.must(file.Close())
}

func (h *host) configure(config string) string {
	h.must(os.WriteFile(h.path("flume.conf"), []byte(h.fill(config)), 0o600))
	return h.path("flume.conf")
}

func (h *host) startFlume(config string) {
	cmd, err := apacheflume.Command(h.configure(config), "-Xmx256m", "-XX:TieredStopAtLevel=1",
		"-Dflume.monitoring.type=http", h.fill("-Dflume.monitoring.port=@METRICS@"), "-Duser.home="+h.dir)
	h.must(err)
	process := agenttest.StartCommand(h.t, cmd)
	h.stop = func() {
		agenttest.WaitUntilNil(h.t, "Flume's channels to drain", h.undrained)
		process.Signal(syscall.SIGTERM)
		process.Wait()
	}
}

// undrained names a channel whose events Flume would send again if it were stopped now.
func (h *host) undrained() error {
	response, err := http.Get(h.fill("http://127.0.0.1:@METRICS@/metrics"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var parts map[string]struct {
		Put   int `json:"EventPutSuccessCount,string"`
		Taken int `json:"EventTakeSuccessCount,string"`
	}
	if err := json.NewDecoder(response.Body).Decode(&parts); err != nil {
		return err
	}
	for name, counts := range parts {
		if counts.Taken < counts.Put {
			return fmt.Errorf("%s has %+v", name, counts)
		}
	}
	return nil
}

func (h *host) startImported(config string) {
	pipeline := agenttest.WritePipeline(h.t, h.dir, agenttest.Output(h.t, "", "import", h.configure(config)))
	agenttest.Output(h.t, "", "validate", "-f", pipeline)
	process := agenttest.Start(h.t, pipeline)
	h.stop = process.Stop
}

// dial waits for a TCP port.
func (h *host) dial(port string) (conn net.Conn) {
	agenttest.WaitUntilNil(h.t, "the port "+port, func() (err error) {
		conn, err = net.Dial("tcp", "127.0.0.1:"+h.fill(port))
		return err
	})
	h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (h *host) send(port, text string) {
	_, err := h.dial(port).Write([]byte(text))
	h.must(err)
}

// sendDatagrams first waits until Linux lists the port, since a datagram gets no refusal.
func (h *host) sendDatagrams(port string, texts ...string) {
	address, err := net.ResolveUDPAddr("udp", "127.0.0.1:"+h.fill(port))
	h.must(err)
	agenttest.WaitFor(h.t, "the UDP port "+port, func() bool {
		four, _ := os.ReadFile("/proc/net/udp")
		six, _ := os.ReadFile("/proc/net/udp6")
		return strings.Contains(string(four)+string(six), fmt.Sprintf("0100007F:%04X ", address.Port))
	})
	conn, err := net.DialUDP("udp", nil, address)
	h.must(err)
	defer conn.Close()
	for _, text := range texts {
		_, err := conn.Write([]byte(text))
		h.must(err)
	}
}

func (h *host) topics() (names []string) {
	metadata, err := h.broker.Metadata()
	h.must(err)
	for _, topic := range metadata.Topics {
		if !topic.IsInternal {
			names = append(names, *topic.Topic)
		}
	}
	slices.Sort(names)
	return names
}

// await waits until the topics hold so many records in all.
func (h *host) await(count int) {
	agenttest.WaitUntilNil(h.t, "the records", func() error {
		total := 0
		for _, topic := range h.topics() {
			total += agenttest.CountRecords(h.t, h.broker.Addr, topic)
		}
		if total < count {
			return fmt.Errorf("there are %d of %d: %q", total, count, h.records())
		}
		return nil
	})
}

// records describes all that consumers would see. Of a time, it tells only whether it is from before this run.
func (h *host) records() (all []string) {
	for _, topic := range h.topics() {
		for partition, records := range agenttest.ReadTopic(h.t, h.broker.Addr, topic) {
			for _, r := range records {
				var headers []string
				for _, header := range r.Headers {
					headers = append(headers, fmt.Sprintf("%s=%s", header.Key, header.Value))
				}
				slices.Sort(headers)
				text := fmt.Sprintf("%s/%d key=%t:%s %v %s", topic, partition, r.Key != nil, r.Key, headers, r.Value)
				if r.Timestamp.Before(h.begun) {
					text += fmt.Sprint(" at ", r.Timestamp.UnixMilli())
				}
				all = append(all, strings.ReplaceAll(text, h.dir, "DIR"))
			}
		}
	}
	return all
}

// shape is a configuration and its input.
type shape struct {
	config        string
	before, after func(*host) // the start
	records       int         // in all topics, once it is done
	unordered     bool
	// also returns what is delivered elsewhere than to Kafka, once all of it is there.
	also func(*host) []string
}

func (s shape) run(t *testing.T, start func(*host, string)) []string {
	h := newHost(t)
	if s.before != nil {
		s.before(h)
	}
	start(h, s.config)
	if s.after != nil {
		s.after(h)
	}
	h.await(s.records)
	var elsewhere []string
	if s.also != nil {
		elsewhere = s.also(h)
	}
	h.stop()
	delivered := h.records()
	if len(delivered) != s.records {
		t.Errorf("there are %d records, want %d", len(delivered), s.records)
	}
	if s.unordered {
		slices.Sort(delivered)
	}
	return append(delivered, elsewhere...)
}

func compare(t *testing.T, s shape) {
	t.Parallel()
	flumes, ours := s.run(t, (*host).startFlume), s.run(t, (*host).startImported)
	if !reflect.DeepEqual(ours, flumes) {
		t.Errorf("the imported pipeline delivered\n%s\nand Flume\n%s", strings.Join(ours, "\n"), strings.Join(flumes, "\n"))
	} else {
		t.Logf("both delivered\n%s", strings.Join(ours, "\n"))
	}
}
