//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestEveryClientReadsWhatIconvDecodes(t *testing.T) {
	t.Parallel()
	files, want := gb18030Corpus(t)
	addr := agenttest.FreeAddr(t)
	p := readmePipeline(t)
	p.replace("broker {}", fmt.Sprintf("broker { listen = %q }", addr))
	p.spool(files...)
	running := agenttest.Start(t, p.file())
	agenttest.AwaitRecords(t, addr, "logs", len(want))

	t.Run("Sarama", func(t *testing.T) { expectTopic(t, addr, "logs", want) })
	t.Run("kcat", func(t *testing.T) { expectLines(t, kcatRead(t, addr, "logs"), want) })
	t.Run("Java", func(t *testing.T) { expectLines(t, javaRead(t, addr, "logs", len(want)), want) })
	running.Stop()
}
