//go:build interop

package matrix_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/internal/testrig"
)

const installTimeout = 10 * time.Minute

// install returns a cached copy of a folder of drivers, in which the commands have run.
func install(t *testing.T, folder string, commands ...[]string) string {
	t.Helper()
	source := filepath.Join("drivers", folder)
	cache, err := testrig.CacheDir(fmt.Sprintf("driver-%s-%x", folder, digest(t, source, commands)))
	must(t, err)
	lock := flock.New(filepath.Join(cache, "lock"))
	must(t, lock.Lock())
	defer lock.Close()

	dir, finished := filepath.Join(cache, folder), filepath.Join(cache, "finished")
	if _, err := os.Stat(finished); err == nil {
		return dir
	}
	must(t, os.RemoveAll(dir))
	must(t, os.CopyFS(dir, os.DirFS(source)))
	for _, command := range commands {
		runIn(t, dir, command...)
	}
	must(t, os.WriteFile(finished, nil, 0o600))
	return dir
}

func digest(t *testing.T, folder string, commands [][]string) []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", commands)
	files, err := os.ReadDir(folder)
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		must(t, err)
		fmt.Fprintf(hash, "%q%q", file.Name(), text)
	}
	return hash.Sum(nil)[:6]
}

func runIn(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if stdout, err := testrig.Output(cmd, installTimeout); err != nil {
		t.Fatalf("%v%s", err, stdout)
	}
}

func installJava(t *testing.T, version string) driver {
	must(t, testrig.Require("javac", "openjdk-17-jdk-headless"))
	must(t, testrig.Require("mvn", "maven"))
	dir := install(t, "java",
		[]string{"mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-Dkafka.version=" + version, "-DoutputDirectory=jars"},
		[]string{"javac", "-Xlint:all", "-Werror", "-cp", "jars/*", "Driver.java"})
	return driver{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", dir + ":" + filepath.Join(dir, "jars", "*"), "Driver",
	}
}

// installPython returns a folder with a virtual environment named venv.
func installPython(t *testing.T) string {
	must(t, testrig.Require("python3", "python3-venv"))
	return install(t, "python",
		[]string{"python3", "-m", "venv", "venv"},
		[]string{"venv/bin/pip", "install", "--quiet", "--only-binary=:all:", "--requirement", "requirements.txt"})
}

// debiansKafkaPython needs Debian's own interpreter, whichever is first on PATH.
func debiansKafkaPython(t *testing.T) driver {
	const python = "/usr/bin/python3"
	if _, err := testrig.Output(exec.Command(python, "-c", "import kafka, lz4, snappy, zstandard"), installTimeout); err != nil {
		t.Fatalf("%vOn Debian: apt-get install python3-kafka python3-lz4 python3-snappy python3-zstandard", err)
	}
	return driver{python, "-B", "drivers/python/kafka_python_driver.py"}
}

func installNode(t *testing.T) string {
	must(t, testrig.Require("npm", "npm"))
	return install(t, "node", []string{"npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
