package broker_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/mangle"
)

// FuzzMetadataRecovery damages the identity, the disk's label, Raft's log and its snapshot. The broker
// must refuse to start, or else know the very topics that it had. Either way it keeps their files.
func FuzzMetadataRecovery(f *testing.F) {
	var own, partitions mangle.Files
	for _, file := range mangle.Read(f, "testdata/data-v2") {
		if strings.HasPrefix(file.Path, "topics/logs.") {
			partitions = append(partitions, file)
		} else {
			own = append(own, file)
		}
	}
	own.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte, reseal bool) {
		mangle.Watch(t)
		config := broker.Config{DataDir: mangle.TempDir(t), ID: 1, Listen: "127.0.0.1:0", MinFreeSpace: new(int64(0)), Logger: slog.New(slog.DiscardHandler)}
		partitions.Write(t, config.DataDir)
		own.Edit(script, reseal).Write(t, config.DataDir)
		b, err := broker.Start(config)
		if len(script) == 0 {
			must(t, err)
		}
		if err == nil {
			var names []string
			for _, topic := range dial(t, b.Addr()).ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Topics {
				names = append(names, *topic.Topic)
			}
			_ = b.Close() // it may not be able to write to what is damaged
			// Raft's log has no checksum on its end, so it may lose the last command.
			if names = slices.DeleteFunc(names, func(name string) bool { return name == "empty" }); !reseal && !slices.Equal(names, []string{"logs"}) {
				t.Fatalf("the topics are %q", names)
			}
		}
		if !reseal {
			equal(t, "the segments", len(files(t, config, "topics/logs.*/0/0*")), 2)
		}
	})
}
