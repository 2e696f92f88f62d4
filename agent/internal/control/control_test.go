package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// gusher is a pipeline whose taps give events without end.
type gusher struct {
	live.Pipeline
	dataDir string
}

var gushedBody = bytes.Repeat([]byte("\xb4\xed\x00"), 10<<10)

func (g gusher) Snapshot() live.Snapshot {
	return live.Snapshot{DataDir: g.dataDir, Blocks: []live.Block{
		{Kind: "source", Name: "in"}, {Kind: "channel", Name: "logs"}, {Kind: "sink", Name: "logs"}, {Kind: "broker"},
	}}
}

func (gusher) Files(string) []optional.FileProgress {
	return []optional.FileProgress{{Path: "/日志/\xb4\xed.log", Written: 7}}
}

func (gusher) Tap(ctx context.Context, blocks []string, perSecond int) (<-chan live.Event, error) {
	events := make(chan live.Event)
	go func() {
		defer close(events)
		for ctx.Err() == nil {
			select {
			case events <- live.Event{Block: fmt.Sprint(blocks, perSecond), Body: gushedBody}:
			case <-ctx.Done():
			}
		}
	}()
	return events, nil
}

func serve(t *testing.T, dataDir string) (stop func() error) {
	t.Helper()
	must(t, os.MkdirAll(dataDir, 0o755))
	stop, err := Serve(gusher{dataDir: dataDir}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, stop()) })
	return stop
}

func deepDir(t *testing.T) string {
	return filepath.Join(t.TempDir(), strings.Repeat("很深的目录/", 20))
}

func TestTheSocketIsPrivateReplacesAStaleOneAndLeavesNothing(t *testing.T) {
	for _, dataDir := range []string{t.TempDir(), deepDir(t)} {
		must(t, os.MkdirAll(dataDir, 0o755))
		stale, err := listen(dataDir)
		must(t, err)
		must(t, stale.Close())
		_, err = AskStatus(t.Context(), dataDir)
		expectError(t, err, "no agent is running with the data directory "+dataDir)

		stop := serve(t, dataDir)
		status, err := AskStatus(t.Context(), dataDir)
		must(t, err)
		if files := status.Files; len(files) != 1 || files["in"][0] != (optional.FileProgress{Path: `/日志/\xb4\xed.log`, Written: 7}) {
			t.Errorf("got the files %v", files)
		}
		if info, err := os.Stat(folderIn(dataDir)); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the folder: %v, %v", info, err)
		}

		must(t, stop())
		_, err = AskStatus(t.Context(), dataDir)
		expectError(t, err, "no agent is running")
		if left, _ := os.ReadDir(dataDir); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	}
}

func TestALinkReachesADeepSocket(t *testing.T) {
	dataDir := deepDir(t)
	serve(t, dataDir)
	var used string
	must(t, throughLink(folderIn(dataDir), func(address string) error {
		used = address
		conn, err := net.Dial("unix", address)
		must(t, err)
		return conn.Close()
	}))
	if _, err := os.Lstat(filepath.Dir(used)); err == nil {
		t.Errorf("it left %s", used)
	}
}

func TestATapKeepsBytesAndTakesShortNames(t *testing.T) {
	dataDir := t.TempDir()
	serve(t, dataDir)
	tap, err := OpenTap(t.Context(), dataDir, []string{"in", "sink.logs"}, 7)
	must(t, err)
	defer tap.Close()
	if e, err := tap.Next(); err != nil || e.Block != "[source.in sink.logs] 7" || !bytes.Equal(e.Body, gushedBody) {
		t.Errorf("got %d bytes from %s, %v", len(e.Body), e.Block, err)
	}
	for name, want := range map[string]string{"logs": "could be channel.logs or sink.logs", "broker": "only source.in, channel.logs, sink.logs"} {
		_, err := OpenTap(t.Context(), dataDir, []string{name}, 1)
		if expectError(t, err, want); !errors.As(err, new(WrongRequest)) {
			t.Errorf("%v is no WrongRequest", err)
		}
	}
}

func TestTapsThatNobodyReadsHoldUpNeitherStatusNorTheStop(t *testing.T) {
	dataDir := t.TempDir()
	stop := serve(t, dataDir)
	var taps []*Tap
	for range maxTaps {
		tap, err := OpenTap(t.Context(), dataDir, nil, 1)
		must(t, err)
		defer tap.Close()
		taps = append(taps, tap)
	}
	_, err := OpenTap(t.Context(), dataDir, nil, 1)
	expectError(t, err, "8 taps are open already")
	_, err = AskStatus(t.Context(), dataDir)
	must(t, err)

	must(t, taps[0].Close())
	agenttest.WaitUntilNil(t, "room for a tap", func() (err error) {
		taps[0], err = OpenTap(t.Context(), dataDir, nil, 1)
		return err
	})
	defer taps[0].Close()
	must(t, stop())
	for err == nil {
		_, err = taps[1].Next()
	}
	expectError(t, err, "the agent has stopped")
}
