package apachekafka

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/internal/testrig"
)

const downloadTimeout = 10 * time.Minute

//go:embed pom.xml
var kafkaPom []byte

func classPath(pom []byte) (string, error) { return ClassPath("apache-kafka", pom) }

// ClassPath returns Java's class path for a pom's libraries, which it downloads once for each version of the pom.
func ClassPath(name string, pom []byte) (string, error) {
	if err := testrig.Require("java", "openjdk-17-jre-headless"); err != nil {
		return "", err
	}
	digest := sha256.Sum256(pom)
	dir, err := testrig.CacheDir(fmt.Sprintf("%s-%x", name, digest[:6]))
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer func() { _ = lock.Unlock() }()

	jars := filepath.Join(dir, "jars")
	if _, err := os.Stat(jars); err != nil {
		if err := download(pom, dir, jars); err != nil {
			return "", fmt.Errorf("download %s: %w", name, err)
		}
	}
	return filepath.Join(jars, "*"), nil
}

// download has Maven work in dir. The jars folder appears only when it is whole.
func download(pom []byte, dir, jars string) error {
	if err := testrig.Require("mvn", "maven"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	partial := jars + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies",
		"-DincludeScope=runtime", "-DoutputDirectory="+partial)
	maven.Dir = dir
	if report, err := testrig.Output(maven, downloadTimeout); err != nil {
		return fmt.Errorf("%w%s", err, report)
	}
	return os.Rename(partial, jars)
}
