//go:build interop

package jobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/testrig"
)

// worker is a Kafka Connect cluster of one. All that it knows, it keeps in topics.
type worker struct {
	t          *testing.T
	url        string
	properties string
	jvm        *testrig.Process
}

func startWorker(t *testing.T, brokers []string) *worker {
	w := &worker{t: t, url: "http://" + agenttest.FreeAddr(t), properties: filepath.Join(t.TempDir(), "worker.properties")}
	must(t, os.WriteFile(w.properties, fmt.Appendf(nil, `
bootstrap.servers=%s
listeners=%s
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
offset.flush.interval.ms=500
scheduled.rebalance.max.delay.ms=0
plugin.discovery=service_load
`, strings.Join(brokers, ","), w.url), 0o600))
	w.start()
	return w
}

func (w *worker) start() {
	var err error
	w.jvm, err = apachekafka.StartConnect(w.properties)
	must(w.t, err)
	killWhenDone(w.t, w.jvm)
}

func (w *worker) addConnector(name string, config map[string]string) {
	body, err := json.Marshal(config)
	must(w.t, err)
	await(w.t, w.jvm, "the worker to take "+name, func() error {
		request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPut, w.url+"/connectors/"+name+"/config", bytes.NewReader(body))
		must(w.t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := (&http.Client{Timeout: patience}).Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reason, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", response.Status, reason)
		}
		return nil
	})
}

func everyLineOnce(lines []logLine, records []*kgo.Record) error {
	return eachOnce(lines, records, func(logLine) (key string, wanted bool) { return "", true })
}

// A sink connector writes what the agent ships to a file, from which a source connector copies it to another topic.
func TestKafkaConnectCopiesLinesThroughAFile(t *testing.T) {
	brokers := startCluster(t).Addrs()
	in, out := newInput(t, brokers), follow(t, brokers, "copy")
	in.abortLines("logs")
	in.addTopic("logs")
	w, file := startWorker(t, brokers), filepath.Join(t.TempDir(), "lines")
	w.addConnector("to-file", map[string]string{"connector.class": "FileStreamSink", "topics": "logs", "file": file})
	w.addConnector("from-file", map[string]string{"connector.class": "FileStreamSource", "topic": "copy", "file": file, "exactly.once.support": "required"})
	copyMore := func() {
		in.drop()
		await(t, w.jvm, fmt.Sprintf("the copy of %d lines", len(in.lines)), func() error { return everyLineOnce(in.lines, out.read()) })
	}
	copyMore()
	expectLoopbackOnly(t, w.jvm)

	// The next worker finds the connectors, and their places, in the topics.
	w.jvm.Signal(syscall.SIGTERM)
	_, err := w.jvm.Wait(patience)
	must(t, err)
	w.start()
	copyMore()
}
