package agenttest

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/testrig"
)

// Broker is one member of a Cluster, through all its runs. A change to a field counts from the next start.
type Broker struct {
	ID           int32
	Addr         string // for clients
	ClusterAddr  string
	DataDir      string
	MinFreeSpace string
	Members      map[int32]string // where this broker dials each; empty for no cluster block
	Config       map[string]string
	Blocks       string // further text within the broker block
	Beside       string // further text outside it
	Command      func(program string, args ...string) *exec.Cmd

	*Agent // the latest run; nil before the first

	t          testing.TB
	home       string
	earlierLog strings.Builder
	paused     bool
}

func newBroker(t testing.TB, id int32, config map[string]string) *Broker {
	b := &Broker{
		ID: id, Addr: FreeAddr(t), ClusterAddr: FreeAddr(t), DataDir: t.TempDir(), MinFreeSpace: "1MiB",
		Members: map[int32]string{}, Config: map[string]string{}, Command: exec.Command,
		t: t, home: t.TempDir(),
	}
	maps.Copy(b.Config, config)
	return b
}

func (b *Broker) String() string { return fmt.Sprint("broker ", b.ID) }

// Pipeline writes the pipeline file, and returns its path.
func (b *Broker) Pipeline() string {
	b.t.Helper()
	text := fmt.Sprintf("data_dir = %q\nbroker {\nid = %d\nlisten = %q\nmin_free_space = %q\nconfig = %s\n",
		b.DataDir, b.ID, b.Addr, b.MinFreeSpace, object(b.Config))
	if len(b.Members) > 0 {
		text += fmt.Sprintf("cluster {\nlisten = %q\nmembers = %s\n}\n", b.ClusterAddr, object(b.Members))
	}
	return WritePipeline(b.t, b.home, text+b.Blocks+"}\n"+b.Beside)
}

func object[K int32 | string](pairs map[K]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		fmt.Fprintf(&text, "%#v = %q\n", key, pairs[key])
	}
	return "{\n" + text.String() + "}"
}

// Start begins a new run, and does not wait for it to serve.
func (b *Broker) Start() {
	b.t.Helper()
	if b.Running() {
		b.t.Fatalf("%v is running already", b)
	}
	process, err := testrig.Start(b.Command(Binary(b.t), "run", "-f", b.Pipeline()))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(process.Kill)
	if b.Agent != nil {
		b.earlierLog.WriteString(b.Stderr() + "--- started again\n")
	}
	b.Agent, b.paused = &Agent{process, b.t}, false
}

// Restart is Stop, Start and AwaitServing.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.Start()
	b.AwaitServing()
}

// Running reports whether there is a process, paused or not.
func (b *Broker) Running() bool { return b.Agent != nil && !b.Exited() }

// Pause sends SIGSTOP.
func (b *Broker) Pause() {
	b.Signal(syscall.SIGSTOP)
	b.paused = true
}

// Resume sends SIGCONT.
func (b *Broker) Resume() {
	b.Signal(syscall.SIGCONT)
	b.paused = false
}

// Log returns the stderr of all runs.
func (b *Broker) Log() string {
	if b.Agent == nil {
		return ""
	}
	return b.earlierLog.String() + b.Stderr()
}

// AwaitServing waits until the broker answers clients, and fails the test if it exits instead.
func (b *Broker) AwaitServing() {
	b.t.Helper()
	WaitUntilNil(b.t, b.String()+" to serve", func() error {
		if b.Exited() {
			b.t.Fatalf("%v exited with status %d before it served", b, b.Wait())
		}
		_, err := b.Metadata()
		return err
	})
}

// Metadata returns this broker's own view of the cluster and all its topics.
func (b *Broker) Metadata() (*kmsg.MetadataResponse, error) {
	if !b.Running() || b.paused {
		return nil, fmt.Errorf("%v is down or paused", b)
	}
	return metadataAt(b.t.Context(), b.Addr)
}

func metadataAt(ctx context.Context, addr string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	response, err := Ask(ctx, addr, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return nil, err
	}
	return response.(*kmsg.MetadataResponse), nil
}
