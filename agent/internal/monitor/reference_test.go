package monitor

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/live"
)

const root = "../../.."

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// inCode finds a pattern in the product's Go files below some folders.
func inCode(t *testing.T, pattern string, dirs ...string) (found []string) {
	for _, dir := range dirs {
		must(t, filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				found = append(found, matches(pattern, read(t, path))...)
			}
			return err
		}))
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %v matches %s", dirs, pattern)
	}
	return found
}

// served returns the names of the labels of each metric that an agent with everything in it serves.
func served(t *testing.T) map[string][]string {
	p := busyPipeline().withBroker(t, broker.Config{})
	traffic(t, p.broker.Addr(), 1, 1, "readers")
	all := map[string][]string{}
	for series := range serve(t, Config{}, p).scrape() {
		name, labels, _ := strings.Cut(series, "{")
		all[name] = matches(`(\w+)="[^"]*"`, labels)
	}
	return all
}

func TestNamesFollowPrometheussRules(t *testing.T) {
	stock := live.Block{Kind: "source", Name: "all", Counters: map[string]int64{}}
	for _, name := range inCode(t, `\.Count\("(\w+)"`, "sources", "channels", "sinks", "interceptors", "pipelines") {
		stock.Counters[name] = 1
	}
	p := busyPipeline().withBroker(t, broker.Config{})
	p.snapshot.Blocks = append(p.snapshot.Blocks, stock)
	traffic(t, p.broker.Addr(), 1, 1, "readers")
	problems, err := promlint.New(strings.NewReader(serve(t, Config{}, p).get("/metrics").body)).Lint()
	must(t, err)
	for _, problem := range problems {
		t.Errorf("%s: %s", problem.Metric, problem.Text)
	}
}

func TestTheReferenceHasEveryMetricWithItsLabels(t *testing.T) {
	documented, metrics := map[string][]string{}, served(t)
	for _, row := range matches("(?m)^\\| (`millrace_[^|]+\\|[^|]*)\\|", read(t, root, "docs/monitoring.md")) {
		names, labels, _ := strings.Cut(row, "|")
		for _, name := range matches("`(\\w+)`", names) {
			documented[strings.Replace(name, "NAME", "retried_batches", 1)] = slices.Sorted(slices.Values(matches("`(\\w+)`", labels)))
		}
	}
	for _, name := range inCode(t, `= metric\("(\w+)"`, "agent/internal/monitor") {
		if _, ok := metrics["millrace_"+name]; !ok {
			t.Errorf("millrace_%s is declared, and this test does not make it appear", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		if labels, ok := documented[name]; strings.HasPrefix(name, "millrace_") && (!ok || !slices.Equal(labels, metrics[name])) {
			t.Errorf("%s has the labels %v; in the reference (there: %v), %v", name, metrics[name], ok, labels)
		}
		delete(documented, name)
	}
	for name := range documented {
		t.Errorf("the reference has %s, which is not served", name)
	}
}

func TestAlertsNameOnlyWhatIsServedAndAreInTheReference(t *testing.T) {
	metrics, page := served(t), read(t, root, "docs/monitoring.md")
	rules := strings.Split(read(t, root, "examples/monitoring/alerts.yml"), "- alert: ")[1:]
	equal(t, "alerts in the reference", len(matches("`(Millrace[A-Z]\\w+)`", page)), len(rules))
	for _, rule := range rules {
		alert, labels := strings.Fields(rule)[0], []string{"instance"}
		equal(t, alert+" is in the reference", strings.Contains(page, "`"+alert+"`"), true)
		for _, name := range matches(`(millrace_\w+)`, rule) {
			_, ok := metrics[name]
			equal(t, alert+": "+name+" is served", ok, true)
			labels = append(labels, metrics[name]...)
		}
		for _, label := range matches(`\$labels\.(\w+)`, rule) {
			equal(t, alert+": its metrics have the label "+label, slices.Contains(labels, label), true)
		}
	}
}
