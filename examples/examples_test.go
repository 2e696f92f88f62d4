// Package examples_test runs each example as its user would.
package examples_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestDemoPrintsItsSampleAsUTF8(t *testing.T) {
	sample, err := os.ReadFile("gbk-to-kafka/sample.log")
	if err != nil {
		t.Fatal(err)
	}
	want, err := simplifiedchinese.GB18030.NewDecoder().String(strings.ReplaceAll(string(sample), "\r\n", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	demo := exec.CommandContext(t.Context(), "gbk-to-kafka/demo.sh", agenttest.Binary(t))
	demo.Stderr = t.Output()
	if got, err := demo.Output(); err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
