//go:build interop

package matrix_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/interop/matrix"
	"github.com/millrace/millrace/internal/testrig"
)

// driver is the start of a command line that goes on as drivers/README.md says. It is a matrix.Client.
type driver []string

func (d driver) command(args ...string) *exec.Cmd {
	return exec.Command(d[0], slices.Concat(d[1:], args)...)
}

// with gives the driver a file of further settings.
func (d driver) with(settingsFile string) driver {
	return append(driver{"env", "DRIVER_SETTINGS=" + settingsFile}, d...)
}

func (d driver) Create(_ context.Context, addr, topic string, partitions, replicas int) error {
	_, err := testrig.Output(d.command("create", addr, topic, strconv.Itoa(partitions), strconv.Itoa(replicas), matrix.Retention), agenttest.Patience)
	return err
}

func (d driver) Describe(_ context.Context, addr, topic string) ([]string, error) {
	text, err := testrig.Output(d.command("describe", addr, topic), agenttest.Patience)
	return strings.Split(strings.TrimSpace(text), "\n"), err
}

func (d driver) Produce(_ context.Context, addr, topic, codec string, records []matrix.Record) error {
	return send(d.command("produce", addr, topic, codec), records)
}

func (d driver) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	protocol := "eager"
	if as.Cooperative {
		protocol = "cooperative"
	}
	cmd := d.command("consume", as.Addr, as.Topic, as.Group, protocol, milliseconds(matrix.SessionTimeout), milliseconds(matrix.Tick))
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	return follow(ctx, cmd, deliver, func(*testrig.Process) { _ = stdin.Close() })
}

func milliseconds(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }

func send(producer *exec.Cmd, records []matrix.Record) error {
	var lines bytes.Buffer
	for _, r := range records {
		fmt.Fprintln(&lines, r.Key, r.Value)
	}
	producer.Stdin = &lines
	_, err := testrig.Output(producer, agenttest.Patience)
	return err
}

// follow delivers what a consumer prints until ctx ends, and then asks it to leave.
func follow(ctx context.Context, consumer *exec.Cmd, deliver func(matrix.Delivery), leave func(*testrig.Process)) error {
	printed := &deliveryWriter{deliver: deliver}
	consumer.Stdout = printed
	process, err := testrig.Start(consumer)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		leave(process)
	case <-process.Done():
	}
	// Less than the test waits, so that it gets the stderr of a consumer that hangs.
	err = process.Succeed(agenttest.Patience / 2)
	return errors.Join(err, printed.err)
}

// deliveryWriter parses lines of "PARTITION OFFSET KEY VALUE".
type deliveryWriter struct {
	deliver func(matrix.Delivery)
	pending bytes.Buffer
	err     error
}

func (w *deliveryWriter) Write(data []byte) (int, error) {
	w.pending.Write(data)
	for bytes.ContainsRune(w.pending.Bytes(), '\n') {
		var d matrix.Delivery
		line, _ := w.pending.ReadString('\n')
		_, err := fmt.Sscan(line, &d.Partition, &d.Offset, &d.Key)
		if err != nil {
			w.err = fmt.Errorf("the consumer printed %q: %w", line, err)
			return 0, w.err
		}
		_, d.Value, _ = strings.Cut(strings.TrimSuffix(line, "\n"), d.Key+" ")
		w.deliver(d)
	}
	return len(data), nil
}
