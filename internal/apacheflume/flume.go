// Package apacheflume runs a real Apache Flume for tests and benchmarks. It needs Java, and Maven for the first download.
package apacheflume

import (
	_ "embed"
	"os/exec"
	"slices"

	"github.com/millrace/millrace/internal/apachekafka"
)

//go:embed pom.xml
var pom []byte

// Command returns the command that runs the agent named "a" in the configuration file.
func Command(config string, jvm ...string) (*exec.Cmd, error) {
	classPath, err := apachekafka.ClassPath("apache-flume", pom)
	if err != nil {
		return nil, err
	}
	main := []string{"-Dfile.encoding=UTF-8", "-cp", classPath, "org.apache.flume.node.Application", "--no-reload-conf", "-n", "a", "-f", config}
	return exec.Command("java", slices.Concat(jvm, main)...), nil
}
