//go:build linux && soak

package soak

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// monitorClient keeps no connection, and asks for no compressor, which would count in the agent's figures.
var monitorClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: 5 * time.Second}

// monitor is the address of an agent's monitor.
type monitor string

func (m monitor) block() string { return fmt.Sprintf("monitor {\nlisten = %q\npprof = true\n}\n", m) }

func (m monitor) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+string(m)+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := monitorClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", request.URL, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (m monitor) scrape(ctx context.Context) (agenttest.Metrics, error) {
	text, err := m.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	return agenttest.ParseMetrics(string(text))
}

// liveHeapBytes collects the garbage, and takes the figure that the profile reads before it is written. A later
// one would count the profile's own garbage, which grows with every call stack that has ever been sampled.
func (m monitor) liveHeapBytes(ctx context.Context) (bytes float64, err error) {
	text, err := m.get(ctx, "/debug/pprof/heap?gc=1&debug=1")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "# HeapAlloc = ")
	_, err = fmt.Sscan(rest, &bytes)
	return bytes, err
}

// await scrapes until that succeeds.
func (m monitor) await(t *testing.T) (metrics agenttest.Metrics) {
	t.Helper()
	agenttest.WaitUntilNil(t, "metrics", func() (err error) {
		metrics, err = m.scrape(t.Context())
		return err
	})
	return metrics
}
