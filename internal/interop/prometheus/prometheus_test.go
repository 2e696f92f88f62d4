//go:build interop

package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

const example = "../../../examples/monitoring"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	must(t, testrig.Require("promtool", "prometheus"))
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir, cmd.Stdin = example, strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

// await returns a page once it holds all the texts.
func await(t *testing.T, url string, texts ...string) (page string) {
	t.Helper()
	agenttest.WaitUntilNil(t, url, func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		page = string(body)
		for _, text := range texts {
			if !strings.Contains(page, text) {
				return fmt.Errorf("%q is not in %.2000s", text, page)
			}
		}
		return err
	})
	return page
}

// runExample returns the folder of a copy of the example, and its monitor's address, once a group has read from it.
func runExample(t *testing.T) (dir, monitor string) {
	dir, monitor = t.TempDir(), agenttest.FreeAddr(t)
	broker := agenttest.FreeAddr(t)
	t.Setenv("MILLRACE_MONITOR", monitor)
	t.Setenv("MILLRACE_LISTEN", broker)
	must(t, os.CopyFS(dir, os.DirFS(example)))
	agenttest.Start(t, filepath.Join(dir, "pipeline.hcl"), "--data-dir", t.TempDir())
	agenttest.AwaitRecords(t, broker, "logs", 3)
	agenttest.Output(t, "", "consume", "--bootstrap-server", broker, "--topic", "logs", "--group", "billing", "--from-beginning", "--max-messages", "1")
	return dir, monitor
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	_, monitor := runExample(t)
	promtool(t, await(t, "http://"+monitor+"/metrics", "millrace_group_lag_offsets{"), "check", "metrics")
}

func TestPromtoolAcceptsTheRulesAndTheSampleConfiguration(t *testing.T) {
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, "", "check", "config", "prometheus.yml")
}

func TestEachAlertFiresWhenItShouldAndNotOtherwise(t *testing.T) {
	promtool(t, "", "test", "rules", "alerts_test.yml")
	cases := read(t, example, "alerts_test.yml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, example, "alerts.yml"), -1) {
		if !strings.Contains(cases, `alertname="`+alert[1]+`"`) {
			t.Errorf("no case makes %s fire", alert[1])
		}
	}
}

func TestARealPrometheusAlertsOnARealDeadLetter(t *testing.T) {
	must(t, testrig.Require("prometheus", "prometheus"))
	dir, monitor := runExample(t)
	config, web := filepath.Join(dir, "prometheus.yml"), agenttest.FreeAddr(t)
	must(t, os.WriteFile(config, []byte(strings.NewReplacer("127.0.0.1:8048", monitor, "15s", "1s").Replace(read(t, config))), 0o600))
	server, err := testrig.Start(exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", web))
	must(t, err)
	defer server.Kill()

	api := "http://" + web + "/api/v1/"
	await(t, api+"query?query=sum(millrace_group_lag_offsets)", `,"2"]`)
	await(t, api+"alerts", `"alerts":[]`)
	agenttest.Output(t, "", "topics", "--bootstrap-server", os.Getenv("MILLRACE_LISTEN"), "--alter", "--topic", "logs", "--config", "max.message.bytes=1000")
	must(t, os.WriteFile(filepath.Join(dir, "logs", "long.log"), []byte(strings.Repeat("x", 5000)+"\n"), 0o600))
	await(t, api+"alerts", `"alertname":"MillraceDeadLetters"`, `"block":"sink.out"`, `"state":"firing"`)
	if rules := await(t, api+"rules", "MillraceDataLost"); strings.Contains(rules, `"health":"err"`) {
		t.Errorf("a rule fails on real samples: %s", rules)
	}
}
