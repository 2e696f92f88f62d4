//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// inbox is the spool directory of a pipeline, which lies beside it.
type inbox struct {
	pipeline string
	dir      string
	files    int
}

func newInbox(t *testing.T, pipeline string) *inbox {
	t.Helper()
	home := t.TempDir()
	in := &inbox{pipeline: agenttest.WritePipeline(t, home, pipeline), dir: filepath.Join(home, "inbox")}
	must(t, os.Mkdir(in.dir, 0o750))
	return in
}

// drop adds a whole file. Each looks a second younger than the last, which fixes their order.
func (in *inbox) drop(content string) error {
	in.files++
	path := filepath.Join(in.dir, fmt.Sprintf("日志 %05d.log", in.files))
	modified := time.Date(2020, time.January, 1, 0, 0, in.files, 0, time.UTC)
	if err := os.WriteFile(path+".tmp", []byte(content), 0o600); err != nil {
		return err
	}
	if err := os.Chtimes(path+".tmp", modified, modified); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// shipOnce drops the files, and runs the agent until it has delivered them.
func (in *inbox) shipOnce(t *testing.T, files ...string) {
	t.Helper()
	for _, content := range files {
		must(t, in.drop(content))
	}
	agenttest.Output(t, "", "run", "--once", "-f", in.pipeline)
}

// mainJob is the pipeline that users start from, without a broker. Extra lines go into its sink.
func mainJob(channelType, topic, extra string) string {
	return fmt.Sprintf(`
data_dir = "data"

source "spooldir" "inbox" {
  dir      = "inbox"
  ignore   = ["*.tmp"]
  charset  = "GBK"
  channels = [channel.buffer]
}

channel %q "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = %q
  %s
}
`, channelType, topic, extra)
}

// brokers is the line that points a sink at other brokers than the bundled one.
func brokers(addrs ...string) string {
	return fmt.Sprintf("brokers = [\"%s\"]\n", strings.Join(addrs, `", "`))
}
