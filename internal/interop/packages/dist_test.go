//go:build interop

package packages

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/testrig"
)

func TestArchiveHoldsAStaticBinaryThatRunsTheMainJob(t *testing.T) {
	dir := t.TempDir()
	output(t, exec.Command("tar", "-xf", dist(t, older, "*.tar.gz"), "-C", dir))
	binary := filepath.Join(dir, "millrace_1.9.0_linux_"+runtime.GOARCH, "agent")
	file, err := elf.Open(binary)
	must(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader")
	}
	expectMainJob(t, binary)
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	cmd := exec.Command("sh", "-ec", "sha256sum millrace*")
	sums := dist(t, older, "SHA256SUMS")
	cmd.Dir = filepath.Dir(sums)
	equal(t, "the checksums", readFile(t, sums), output(t, cmd)+"\n")
}

func TestRPMKeepsEditedFilesAndOwnsNoData(t *testing.T) {
	must(t, testrig.Require("rpm", "rpm"))
	query := func(format string) string {
		return output(t, exec.Command("rpm", "--dbpath", t.TempDir(), "-qp", "--queryformat", format, dist(t, older, "*.rpm")))
	}
	equal(t, "the package", query("%{NAME} %{VERSION}"), "millrace 1.9.0")
	files := query("[%{FILENAMES} %{FILEMODES:perms} %{FILEFLAGS:fflags}\n]") + "\n"
	for _, want := range []string{
		"/usr/bin/agent -rwxr-xr-x", "/usr/lib/systemd/system/millrace.service -rw-r--r--",
		"/etc/millrace/pipeline.hcl -rw-r--r-- cn", "/etc/millrace/environment -rw------- cn",
	} {
		if !strings.Contains(files, want) {
			t.Errorf("no %q in:\n%s", want, files)
		}
	}
	if strings.Contains(files, "/var/") {
		t.Errorf("a removal would delete something in /var:\n%s", files)
	}
	equal(t, "the script before installation", query("%{PREIN}")+"\n", readFile(t, filepath.Join(checkout(t), "packaging/linux/scripts/preinstall")))
}

func TestPackageVersionsRiseWithTheCommits(t *testing.T) {
	script := filepath.Join(checkout(t), "packaging/version.sh")
	last := "0"
	for _, step := range []struct{ described, want string }{
		{"1234567", "0.0.0+" + output(t, exec.Command("git", "rev-list", "--count", "HEAD")) + ".g1234567"},
		{"v1.2.3-rc.1", "1.2.3~rc.1"},
		{"v1.2.3-rc.1-2-gabc1234", "1.2.3~rc.1+2.gabc1234"},
		{"v1.2.3", "1.2.3"},
		{"v1.2.3-9-gfff1234", "1.2.3+9.gfff1234"},
		{"v1.2.3-10-gabc1234", "1.2.3+10.gabc1234"},
		{"v1.2.3-10-gabc1234-dirty", "1.2.3+10.gabc1234+dirty"},
		{"1.10.0", "1.10.0"},
	} {
		equal(t, step.described, output(t, exec.Command(script, step.described)), step.want)
		output(t, exec.Command("dpkg", "--compare-versions", last, "lt", step.want))
		last = step.want
	}
	for _, bad := range []string{"", "latest", "v1.2", "v1.2.3 4"} {
		if report, err := exec.Command(script, bad).CombinedOutput(); err == nil || !strings.Contains(string(report), "is not a version") {
			t.Errorf("%q gave %v: %s", bad, err, report)
		}
	}
}
