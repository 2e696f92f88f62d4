//go:build linux

package limits

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

// Each line names its own topic and its own file.
const everyKindOfState = `
broker {
  listen         = %q
  min_free_space = "1MiB"
  config         = { "auto.create.topics.enable" = false, "offsets.topic.num.partitions" = 1, "transaction.state.log.num.partitions" = 1 }
}
source "spooldir" "inbox" {
  dir      = "inbox"
  settle   = "0s"
  channels = [channel.topics, channel.files]
}
source "tail" "app" {
  paths    = ["app.log"]
  channels = [channel.files]
}
channel "wal" "topics" {}
channel "wal" "files" {}
sink "kafka" "out" {
  channel        = channel.topics
  topic          = event.body
  delivery       = "exactly_once"
  position_topic = "logs"
}
sink "file" "archive" {
  channel = channel.files
  path    = "archive/${event.body}/app.log"
}
`

func TestDataIsPrivateWhateverTheUmaskAndNoNameLeadsOutOfItsFolder(t *testing.T) {
	outer, addr := t.TempDir(), agenttest.FreeAddr(t)
	home := filepath.Join(outer, "a/b/c")
	hostile := []string{"..", "../escaped", "../../../../../escaped", filepath.Join(outer, "escaped"), "a/../../escaped"}
	must(t, os.MkdirAll(filepath.Join(home, "inbox"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, "inbox/a.log"), []byte(strings.Join(hostile, "\n")+"\nmissing\nlogs\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "app.log"), []byte("tailed\n"), 0o600))
	agent := agenttest.StartUnder(t, []string{"sh", "-c", `umask 0 && exec "$@"`, "sh"}, agenttest.WritePipeline(t, home, fmt.Sprintf(everyKindOfState, addr)))
	agent.AwaitListener(addr)
	for _, name := range hostile {
		resp, err := agenttest.Ask(t.Context(), addr, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}})
		if must(t, err); resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode != kerr.InvalidTopicException.Code {
			t.Errorf("creating the topic %q: %+v", name, resp)
		}
	}
	agenttest.CreateTopic(t, addr, "logs", 1, 1, nil)
	for _, pattern := range []string{
		"dead-letters/held/*", "sinks/kafka/out/waiting/missing/*", "sinks/kafka/out/owner.json", "sinks/file/archive/unfinished.json",
		"sources/*/inbox/cursor", "sources/*/app/cursor", "channels/wal/topics/log/once/id", "broker/topics/logs.*/0/end", "broker/topics/__transaction_state.*/0/end",
	} {
		agenttest.WaitFor(t, pattern, func() bool {
			found, err := filepath.Glob(filepath.Join(home, "data", pattern))
			return err == nil && len(found) > 0
		})
	}
	agent.Stop()

	must(t, filepath.WalkDir(outer, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		below, _ := filepath.Rel(home, path)
		switch top, _, _ := strings.Cut(below, "/"); {
		case top == "data" && info.Mode().Perm()&0o077 != 0, top == "archive" && info.Mode().Perm()&0o027 != 0:
			t.Errorf("%s has the mode %s", below, info.Mode())
		case entry.Name() == "escaped" && top != "archive", !strings.HasPrefix(home, path) && !slices.Contains([]string{"data", "archive", "inbox", "app.log", "pipeline.hcl"}, top):
			t.Errorf("it has made %s", below)
		}
		return nil
	}))
}
