package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/testrig"
)

const (
	brokerTimeout = time.Minute
	trialTimeout  = 30 * time.Minute
)

// trial measures one run of a shipper, against a new broker, and checks what arrived.
func (b bench) trial(ctx context.Context, s shipper, in input) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	brokerDir, shipperDir := filepath.Join(b.dir, "broker"), filepath.Join(b.dir, "shipper")
	if err := errors.Join(makeEmpty(brokerDir), makeEmpty(shipperDir)); err != nil {
		return sample{}, err
	}
	port, err := testrig.ReservePort()
	if err != nil {
		return sample{}, err
	}
	defer port.Release()
	broker, err := b.startBroker(ctx, brokerDir, port.Addr)
	if err != nil {
		return sample{}, fmt.Errorf("start the broker: %w", err)
	}
	defer broker.Kill()

	command, err := s.prepare(job{agent: b.agent, dir: shipperDir, inputPath: in.path, brokerAddr: port.Addr})
	if err != nil {
		return sample{}, err
	}
	syscall.Sync() // so that this run does not pay for deleting the last one's data
	measured, err := measure(ctx, command)
	if err != nil {
		return sample{}, err
	}
	return measured, checkArrival(ctx, port.Addr, in.digest)
}

func makeEmpty(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o750)
}

// startBroker returns once the broker has the topic, with one partition.
func (b bench) startBroker(ctx context.Context, dir, addr string) (*testrig.Process, error) {
	pipeline, err := writePipeline(dir, fmt.Sprintf("broker { listen = %q }\n", addr))
	if err != nil {
		return nil, err
	}
	broker, err := testrig.Start(exec.Command(b.agent, "run", "-f", pipeline))
	if err != nil {
		return nil, err
	}
	if err = broker.AwaitListener(addr, brokerTimeout); err == nil {
		err = b.createTopic(ctx, addr)
	}
	if err != nil {
		broker.Kill()
		return nil, err
	}
	return broker, nil
}

func (b bench) createTopic(ctx context.Context, addr string) error {
	create, err := testrig.Start(exec.CommandContext(ctx, b.agent,
		"topics", "--bootstrap-server", addr, "--create", "--topic", topicName, "--partitions", "1"))
	if err != nil {
		return err
	}
	return create.Succeed(brokerTimeout)
}

func checkArrival(ctx context.Context, addr string, sent digest) error {
	topic, err := testrig.OpenTopic(ctx, addr, topicName)
	if err != nil {
		return fmt.Errorf("read the topic back: %w", err)
	}
	defer topic.Close()
	var arrived digest
	err = topic.Read(ctx, func(record *sarama.ConsumerMessage) { arrived.add(record.Value) })
	switch {
	case err != nil:
		return err
	case arrived.lines != sent.lines:
		return fmt.Errorf("%d lines arrived of %d", arrived.lines, sent.lines)
	case arrived != sent:
		return errors.New("the lines arrived changed or out of order")
	}
	return nil
}
