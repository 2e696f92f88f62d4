package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const spooldirSource = `source "spooldir" "in" {
  dir      = "inbox"
  channels = [channel.buffer]
}`

const tailSource = `source "tail" "in" {
  paths    = ["inbox/*.log"]
  channels = [channel.buffer]
}`

// pipeline writes a pipeline from the source block, through a channel of the given type, to the
// trial's topic. All but the sink settings given keeps its default, which for acks is "all".
func (t trial) pipeline(source, channel string, sinkSettings ...string) (path string, err error) {
	return writePipeline(t.dir, fmt.Sprintf(`%s
channel %q "buffer" {}
sink "kafka" "out" {
  channel = channel.buffer
  brokers = [%q]
  topic   = %q
  %s
}
`, source, channel, t.broker.Addr, t.topic, strings.Join(sinkSettings, "\n")))
}

func writePipeline(dir, text string) (path string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "pipeline.hcl")
	return path, os.WriteFile(path, []byte(text), 0o644)
}
