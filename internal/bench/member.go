package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testrig"
)

// A member is one broker of a cluster, in a process of its own.
type member struct {
	daemon
	id                      int32
	dir                     string
	clientPort, clusterPort testrig.Port
	admin                   *kgo.Client
	logBytesSeen            int64
}

func newMember(id int32, dir string) (m *member, err error) {
	m = &member{id: id, dir: dir}
	if m.clientPort, err = testrig.ReservePort(); err != nil {
		return nil, err
	}
	if m.clusterPort, err = testrig.ReservePort(); err != nil {
		m.clientPort.Release()
		return nil, err
	}
	if m.admin, err = kgo.NewClient(kgo.SeedBrokers(m.clientPort.Addr)); err != nil {
		m.clientPort.Release()
		m.clusterPort.Release()
		return nil, err
	}
	return m, nil
}

// configure writes the member's pipeline, with further settings of the broker block.
func (m *member) configure(settings string) error {
	_, err := writePipeline(m.dir, fmt.Sprintf("broker {\nid = %d\nlisten = %q\n%s\n}\n", m.id, m.clientPort.Addr, settings))
	return err
}

// start sends the log to a file, which unlike a Process's stderr is whole and outlasts a restart.
func (m *member) start(agent string) error {
	cmd := exec.Command("sh", "-c", `exec "$0" run -f pipeline.hcl 2>>log`, agent)
	cmd.Dir = m.dir
	process, err := testrig.Start(cmd)
	if err == nil {
		m.daemon = daemon{process}
	}
	return err
}

// newLog returns what the member has logged since the last call.
func (m *member) newLog() (string, error) {
	file, err := os.Open(filepath.Join(m.dir, "log"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, seekErr := file.Seek(m.logBytesSeen, io.SeekStart)
	text, err := io.ReadAll(file)
	m.logBytesSeen += int64(len(text))
	return string(text), errors.Join(seekErr, err)
}

// alone sends requests to this member and no other, and does not retry them.
func (m *member) alone() *kgo.Broker { return m.admin.SeedBrokers()[0] }

func (m *member) close() {
	m.admin.Close()
	if m.Process != nil {
		m.Kill()
	}
	m.clientPort.Release()
	m.clusterPort.Release()
}
