package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const topicName = "bench"

// job is what one run of a shipper works with.
type job struct {
	agent      string // the binary
	dir        string // empty, and the shipper's own
	inputPath  string
	brokerAddr string
}

// shipper is a program that sends a file's lines to the topic with acks=all, and then exits.
type shipper struct {
	name    string
	prepare func(job) (command []string, err error)
}

var (
	kcat        = shipper{"kcat", prepareKcat}
	memoryAgent = agentWith("memory channel", "memory")
	walAgent    = agentWith("WAL channel", "wal")
)

func prepareKcat(j job) ([]string, error) {
	return []string{"kcat", "-P", "-b", j.brokerAddr, "-t", topicName, "-X", "linger.ms=20", "-X", "acks=all", "-l", j.inputPath}, nil
}

// shipperPipeline leaves every setting at its default.
const shipperPipeline = `
source "spooldir" "inbox" {
  dir      = "inbox"
  channels = [channel.buffer]
}

channel %q "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  brokers = [%q]
  topic   = %q
  acks    = "all"
}
`

func agentWith(name, channelType string) shipper {
	return shipper{name, func(j job) ([]string, error) {
		inbox := filepath.Join(j.dir, "inbox")
		if err := os.Mkdir(inbox, 0o750); err != nil {
			return nil, err
		}
		// A link, so that every shipper reads the same cached pages.
		if err := os.Link(j.inputPath, filepath.Join(inbox, "access.log")); err != nil {
			return nil, err
		}
		pipeline, err := writePipeline(j.dir, fmt.Sprintf(shipperPipeline, channelType, j.brokerAddr, topicName))
		return []string{j.agent, "run", "--once", "-f", pipeline}, err
	}}
}

func writePipeline(dir, text string) (path string, err error) {
	path = filepath.Join(dir, "pipeline.hcl")
	return path, os.WriteFile(path, []byte(text), 0o600)
}
