//go:build interop

package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// publish commits the files of the checkout, $1, as they are now, to a repository in the working folder.
const publish = `
git init --quiet .
git -C "$1" ls-files -z --cached --others --exclude-standard | tar -C "$1" -c --null --ignore-failed-read -T - | tar -x
git add --all --force
git -c user.name=test -c user.email=test@example.com commit --quiet --message Release
git tag v1.2.3
`

// The test asks no other host: git may use only files, and the libraries come from this machine's module
// cache. It has a cache of its own, so that the made-up release stays out of that one.
func TestGoInstallFromAGitURLRunsTheMainJob(t *testing.T) {
	repository, home := t.TempDir(), t.TempDir()
	gitConfig := filepath.Join(home, "gitconfig")
	must(t, os.WriteFile(gitConfig, fmt.Appendf(nil, "[url %q]\ninsteadOf = https://%s\n", "file://"+repository, module), 0o600))
	env := append(os.Environ(), "GIT_CONFIG_GLOBAL="+gitConfig, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off",
		"GOPROXY=file://"+output(t, exec.Command("go", "env", "GOMODCACHE"))+"/cache/download",
		"GOMODCACHE="+filepath.Join(home, "modules"), "GOBIN="+home,
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0") // as in `make dist`, which spares compiling the libraries again
	build(t, exec.Command("go", "mod", "download"))

	cmd := exec.Command("sh", "-ec", publish, "sh", checkout(t))
	cmd.Dir, cmd.Env = repository, env
	output(t, cmd)
	cmd = exec.Command("go", "install", module+"/agent@v1.2.3")
	cmd.Dir, cmd.Env = home, env
	build(t, cmd)

	binary := filepath.Join(home, "agent")
	equal(t, "the version", output(t, exec.Command(binary, "version")), versionLine("v1.2.3"))
	expectMainJob(t, binary)
}
