//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/testrig"
)

// reload returns once the agent has applied the pipeline, or refused it.
func reload(t *testing.T, agent *agenttest.Agent, home, text string) (applied bool) {
	t.Helper()
	outcomes := func() (applied, refused int) {
		log := agent.Stderr()
		return strings.Count(log, "msg=reloaded"), strings.Count(log, `msg="reload refused`)
	}
	wasApplied, wasRefused := outcomes()
	agenttest.WritePipeline(t, home, text)
	agent.Signal(syscall.SIGHUP)
	await(t, agent, "the reload", func() bool {
		isApplied, isRefused := outcomes()
		applied = isApplied > wasApplied
		return applied || isRefused > wasRefused
	})
	return applied
}

// committed judges what a read_committed consumer gets, once the last line is there.
func committed(t *testing.T, agent *agenttest.Agent, addr, topic string, written int) verdict {
	t.Helper()
	var lines *checker
	await(t, agent, "the last line of "+topic, func() bool {
		lines = newChecker(usualWidth)
		err := testrig.ReadCommitted(t.Context(), addr, topic, func(r *kgo.Record) { lines.add(string(r.Value)) })
		return err == nil && lines.highest == written
	})
	return lines.verdict(written)
}

func numbered(written *int, count int) (text []byte) {
	for range count {
		*written++
		text = append(append(text, line(*written, usualWidth)...), '\n')
	}
	return text
}

func TestReloadsWithFailingSinksLoseNothingAndKeepExactlyOnce(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		b, home := newBroker(t), t.TempDir()
		b.start()
		syslogAddr, nobody := agenttest.FreeAddr(t), agenttest.FreeAddr(t)
		choices := [][]string{
			{"1s", "2s"}, {"", `intercept "headers" { set = { a = "b" } }`}, {"64KiB", "8MiB"}, {"", `min_free_space = 1`},
			{b.addr, nobody}, {"none", "lz4"}, {"exact", "exact", "renamed"},
			{"", `intercept "headers" { set = { a = "b" } }`}, {"64KiB", "8MiB"}, {b.addr, nobody}, {"plain", "other"}, {"", "", "", "", "nonsense"},
			{"1h", "2h", "3h"},
		}
		chosen := make([]any, len(choices))
		for i := range chosen {
			chosen[i] = choices[i][0]
		}
		pipeline := func() string {
			return fmt.Sprintf(`
				source "tail" "file" {
					paths    = ["app.log"]
					poll     = %q
					channels = [channel.disk]
					%s
				}
				channel "wal" "disk" {
					max_size = %q
					%s
				}
				sink "kafka" %[7]q {
					channel     = channel.disk
					brokers     = [%[5]q]
					compression = %[6]q
					topic       = "exact"
					delivery    = "exactly_once"
				}
				source "syslog" "port" {
					listen   = "`+syslogAddr+`"
					body     = "raw"
					channels = [channel.ram]
					idle_timeout = %[13]q
					%[8]s
				}
				channel "memory" "ram" { max_size = %q }
				sink "kafka" %[11]q {
					channel = channel.ram
					brokers = [%[10]q]
					topic   = "plain"
				}
				%[12]s`, chosen...)
		}
		file, err := os.Create(filepath.Join(home, "app.log"))
		must(t, err)
		defer file.Close()
		agent := agenttest.Start(t, agenttest.WritePipeline(t, home, pipeline()))
		awaitLog(t, agent, "msg=running")
		conn, err := net.Dial("tcp", syslogAddr) // one connection, through all the reloads
		must(t, err)
		defer conn.Close()

		var inFile, onPort, applied int
		write := func(count int) {
			_, err := file.Write(numbered(&inFile, 10*count))
			must(t, err)
			_, err = conn.Write(numbered(&onPort, count))
			must(t, err)
		}
		const reloads = 25
		for range reloads {
			write(1 + random.IntN(60))
			faultrig.Dawdle(random, 50*time.Millisecond)
			before := append([]any(nil), chosen...)
			for range 3 {
				i := random.IntN(len(choices))
				chosen[i] = choices[i][random.IntN(len(choices[i]))]
			}
			if reload(t, agent, home, pipeline()) {
				applied++
			} else {
				chosen = before
			}
		}
		chosen[4], chosen[9] = b.addr, b.addr
		if !reload(t, agent, home, pipeline()) || applied < reloads/2 {
			t.Fatalf("the sinks were not mended, or only %d reloads were applied", applied)
		}
		write(1)
		committed(t, agent, b.addr, "exact", inFile).expectAllOnce(t)
		committed(t, agent, b.addr, "plain", onPort).expectAll(t)
		agent.Stop()
	})
}

func TestASyslogSourceChangesBehindAFullChannelAndItsNeighboursKeepRunning(t *testing.T) {
	t.Parallel()
	home, brokerAddr, syslogAddr := t.TempDir(), agenttest.FreeAddr(t), agenttest.FreeAddr(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	pipeline := func(listen, idleTimeout, brokers string) string {
		return block("broker", settings("listen", brokerAddr, "min_free_space", "1MiB")) +
			block(`source "exec" "child"`, `command = ["sh", "-c", "echo >> starts; exec sleep 600"]`+"\nchannels = [channel.ram]\n") +
			block(`source "syslog" "port"`, settings("listen", listen, "idle_timeout", idleTimeout, "body", "raw")+"channels = [channel.ram]\n") +
			block(`channel "memory" "ram"`, settings("max_size", "64KiB")) +
			block(`sink "kafka" "out"`, settings("topic", logsTopic)+"channel = channel.ram\nbrokers = "+brokers+"\n")
	}
	nobody := fmt.Sprintf("[%q]", agenttest.FreeAddr(t))
	agent := agenttest.Start(t, agenttest.WritePipeline(t, home, pipeline(syslogAddr, "1h", nobody)))
	awaitLog(t, agent, "msg=running")
	written := 0
	send := func(conn net.Conn, count int) {
		_, err := conn.Write(numbered(&written, count))
		must(t, err)
	}
	conn, err := net.Dial("tcp", syslogAddr) // it outlasts the source
	must(t, err)
	defer conn.Close()
	send(conn, 2000)
	awaitLog(t, agent, "failing, will retry")
	if reload(t, agent, home, pipeline(taken.Addr().String(), "1h", "null")) {
		t.Fatal("a port that is taken was accepted")
	}
	send(conn, 2000)
	if !reload(t, agent, home, pipeline(syslogAddr, "2h", nobody)) {
		t.Fatal("the source was not changed")
	}
	send(conn, 1000)
	if !reload(t, agent, home, pipeline(syslogAddr, "2h", "null")) {
		t.Fatal("the sink was not mended")
	}
	committed(t, agent, brokerAddr, logsTopic, written).expectAllOnce(t)
	if starts, err := os.ReadFile(filepath.Join(home, "starts")); len(starts) != 1 {
		t.Errorf("the command was started %d times: %v", len(starts), err)
	}
	agent.Stop()
}
