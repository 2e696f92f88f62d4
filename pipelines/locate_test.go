package pipelines_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/pipelines"
)

func TestTheDataDirIsFoundInFilesThatCannotRun(t *testing.T) {
	for _, c := range []struct{ text, dir, problem string }{
		{text: `sink "kafka" "out" { password = env("MILLRACE_UNSET") }`, dir: "data"},
		{text: "locals {\n secret = env(\"MILLRACE_UNSET\")\n a = \"${local.b}/x\"\n b = \"var\"\n}\ndata_dir = local.a", dir: "var/x"},
		{text: "source \"tail\" \"open\" {\n paths = [\"a\n\ndata_dir = \"after\"\n", dir: "after"},
		{text: "\ufeffdata_dir = \"数据\" # here\r\n}}}", dir: "数据"},
		{text: "locals { a = \"var\" }\ndata_dir = local.a\nsource {{", dir: "var"},
		{text: "/*\ndata_dir = \"old\"\n*/\nbroker {}", dir: "data"},
		{text: "broker {}\ndata_dir = env(\"MILLRACE_UNSET\")", problem: "MILLRACE_UNSET"},
		{text: "broker {}\ndata_dir = \"open", problem: "p.hcl:2:"},
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, "p.hcl"), []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if c.dir != "" {
			c.dir = filepath.Join(home, c.dir)
		}
		if dir, report := pipelines.DataDirOf([]string{home}); dir != c.dir || !strings.Contains(report, c.problem) {
			t.Errorf("%q gives %q and the report %q", c.text, dir, report)
		}
	}
}
