package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/durable"
)

// spareBytes covers a full WAL channel and the broker's floor of free space.
const spareBytes = 2 << 30

// checkSpace wants room for the input and for the broker's copy of it, framing included.
func checkSpace(dir string, lines int) error {
	free, _, err := durable.Space(dir)
	if needed := int64(lines)*typicalLineBytes*21/10 + spareBytes; err == nil && free < needed {
		return fmt.Errorf("%s has %s free, and the benchmark needs %s", dir, bytesize.Format(free), bytesize.Format(needed))
	}
	return err
}

// describeMachine refuses a folder that is kept in memory, where fsync would cost nothing.
func describeMachine(dir string) (string, error) {
	fileSystem := find(commandOutput("df", "--output=fstype", dir), `\n(\S+)`)
	if fileSystem == "tmpfs" || fileSystem == "ramfs" {
		return "", fmt.Errorf("%s is on %s: give a folder on a disk with -dir", dir, fileSystem)
	}
	memory := unknown
	if kib, err := strconv.ParseFloat(find(fileText("/proc/meminfo"), `MemTotal:\s*(\d+)`), 64); err == nil {
		memory = fmt.Sprintf("%.0f GiB", kib/(1<<20))
	}
	kcatVersion := commandOutput("kcat", "-V")
	return fmt.Sprintf("CPU: %s, %d cores. Memory: %s. File system: %s. System: %s. Built with %s. kcat %s, librdkafka %s.",
		find(fileText("/proc/cpuinfo"), `model name\s*: (.+)`), runtime.NumCPU(), memory, fileSystem,
		strings.TrimSpace(commandOutput("uname", "-srm")), runtime.Version(),
		find(kcatVersion, `Version (\S+)`), find(kcatVersion, `librdkafka (\S+)`)), nil
}

// unknown stands for a fact that this system does not tell, which is no reason to stop.
const unknown = "unknown"

func find(text, expression string) string {
	if match := regexp.MustCompile(expression).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return unknown
}

func fileText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func commandOutput(name string, args ...string) string {
	text, _ := exec.Command(name, args...).Output()
	return string(text)
}
