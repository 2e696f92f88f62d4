package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
)

func describeMachine(dir string) string {
	memoryKiB, _ := strconv.ParseFloat(findInFile("/proc/meminfo", `MemTotal:\s*(\d+)`), 64)
	return fmt.Sprintf("Machine: %d cores of %s, %.1f GiB of memory, Linux %s, files on %s, %s. Load average at the start: %s.",
		runtime.NumCPU(), findInFile("/proc/cpuinfo", `model name\s*: (.*)`), memoryKiB/(1<<20),
		findInFile("/proc/sys/kernel/osrelease", `(.+)`), findInOutput(`\n(\S+)`, "df", "--output=fstype", dir),
		runtime.Version(), findInFile("/proc/loadavg", `(\S+)`))
}

func findInFile(path, pattern string) string {
	text, _ := os.ReadFile(path) // what can't be read is "unknown"
	return firstGroup(pattern, text)
}

func findInOutput(pattern, program string, args ...string) string {
	text, _ := exec.Command(program, args...).Output() // what can't be run is "unknown"
	return firstGroup(pattern, text)
}

func firstGroup(pattern string, text []byte) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
