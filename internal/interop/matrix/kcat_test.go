//go:build interop

package matrix_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"syscall"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/interop/matrix"
	"github.com/millrace/millrace/internal/testrig"
)

// kcat is a matrix.Client.
type kcat struct{ settingsFile string }

// command keeps kcat from reading the user's own configuration.
func (k kcat) command(addr string, args ...string) *exec.Cmd {
	return exec.Command("kcat", append([]string{"-F", cmp.Or(k.settingsFile, "/dev/null"), "-b", addr}, args...)...)
}

func (kcat) Create(context.Context, string, string, int, int) error { return errors.ErrUnsupported }

type kcatBrokers []struct{ ID int }

func (brokers kcatBrokers) ids() (ids []int) {
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return ids
}

func (k kcat) Describe(_ context.Context, addr, topic string) (lines []string, err error) {
	text, err := testrig.Output(k.command(addr, "-L", "-J", "-t", topic), agenttest.Patience)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Topics []struct {
			Partitions []struct {
				Partition, Leader int
				Replicas, ISRs    kcatBrokers
			}
		}
	}
	if err := json.Unmarshal([]byte(text), &metadata); err != nil {
		return nil, err
	}
	for _, p := range metadata.Topics[0].Partitions {
		lines = append(lines, matrix.PartitionLine(p.Partition, p.Leader, p.Replicas.ids(), p.ISRs.ids()))
	}
	return lines, nil
}

func (k kcat) Produce(_ context.Context, addr, topic, codec string, records []matrix.Record) error {
	return send(k.command(addr, "-P", "-t", topic, "-K", " ", "-H", "codec="+codec, "-X", "compression.codec="+codec), records)
}

// Consume commits every 5 s: kcat takes auto.commit.interval.ms for an old property that groups ignore.
func (k kcat) Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error {
	tick := milliseconds(matrix.Tick)
	args := []string{
		"-G", as.Group, "-u", "-f", `%p %o %k %s\n`,
		"-X", "auto.offset.reset=earliest", "-X", "session.timeout.ms=" + milliseconds(matrix.SessionTimeout),
		"-X", "heartbeat.interval.ms=" + tick, "-X", "fetch.wait.max.ms=" + tick,
	}
	if as.Cooperative {
		args = append(args, "-X", "partition.assignment.strategy=cooperative-sticky")
	}
	return follow(ctx, k.command(as.Addr, append(args, as.Topic)...), deliver, func(p *testrig.Process) { p.Signal(syscall.SIGTERM) })
}
