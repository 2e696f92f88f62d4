package monitor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// maxScrapes are served at once. Each holds all its samples in memory.
	maxScrapes    = 4
	maxLabelBytes = 512
)

func metricsHandler(c *collector, log *slog.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: errorLog(log), ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	})
}

// collector works each sample out when it is scraped, so metrics cost nothing in between.
type collector struct {
	Subject
	version string
	logins  *logins
}

// Describe names nothing, since components choose the names of their counters as they run.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s, o := scrape(out), c.observe()
	s.put(buildInfo, 1, c.version, runtime.Version())
	s.put(monitorFailedLogins, c.logins.failed.Load())
	s.agent(o)
	for _, b := range o.Blocks {
		s.block(o, b)
	}
	if o.broker == nil {
		return
	}
	s.broker(o.broker)
	if !o.broker.Joined {
		return
	}
	if view := c.Viewer.View(context.Background()); view != nil {
		s.cluster(view, o.broker.ID)
	}
}

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// metric is a counter if its name ends in _total, and else a gauge.
func metric(name, help string, labels ...string) family {
	f := family{prometheus.NewDesc("millrace_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	return f
}

// scrape takes the samples of one scrape.
type scrape chan<- prometheus.Metric

func (s scrape) put(f family, value int64, labels ...string) {
	s.putFloat(f, float64(value), labels...)
}

func (s scrape) putFlag(f family, holds bool, labels ...string) {
	if holds {
		s.put(f, 1, labels...)
	} else {
		s.put(f, 0, labels...)
	}
}

func (s scrape) putTime(f family, t time.Time, labels ...string) {
	s.putFloat(f, float64(t.UnixMilli())/1000, labels...)
}

func (s scrape) putFloat(f family, value float64, labels ...string) {
	values := make([]string, len(labels))
	for i, text := range labels {
		values[i] = labelValue(text)
	}
	sample, err := prometheus.NewConstMetric(f.desc, f.kind, value, values...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(f.desc, err)
	}
	s <- sample
}

// labelValue mends a text that Prometheus would refuse or choke on, such as a group's name in GBK. A hash keeps it
// apart from others that then look the same.
func labelValue(text string) string {
	if len(text) <= maxLabelBytes && utf8.ValidString(text) {
		return text
	}
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "?"), hash[:8])
}
