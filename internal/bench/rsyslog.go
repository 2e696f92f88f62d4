package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

// rsyslogConfig takes its input and queue settings from
// https://www.rsyslog.com/doc/examples/high_performance.html. librdkafka gets the linger that kcat
// gets, and a queue too large to fill. The last rule shows rsyslog's own messages.
const rsyslogConfig = `
global(workDirectory=%q processInternalMessages="on")
module(load="imptcp" threads="3")
module(load="omkafka")
template(name="body" type="string" string="%%msg%%")
input(type="imptcp" address=%q port=%q ruleset="kafka")
ruleset(name="kafka" queue.type="FixedArray" queue.size="250000" queue.dequeueBatchSize="4096"
        queue.workerThreads="4" queue.workerThreadMinimumMessages="60000") {
  action(type="omkafka" broker=[%q] topic=%q template="body" topicConfParam=["acks=all"]
    confParam=["linger.ms=20", "queue.buffering.max.messages=10000000", "queue.buffering.max.kbytes=2097151"])
}
*.* action(type="omfile" file="/dev/stderr")
`

// findRsyslogd also looks in /usr/sbin, which is not on an ordinary user's PATH.
func findRsyslogd() (string, error) {
	for _, name := range []string{"rsyslogd", "/usr/sbin/rsyslogd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("rsyslogd is missing: install Debian's rsyslog and rsyslog-kafka")
}

// rsyslogServer runs an rsyslogd that shares nothing with the system's.
func rsyslogServer(rsyslogd string) syslogServer {
	return func(ctx context.Context, t trial, addr string, job func(context.Context, daemon) error) error {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			return err
		}
		config := filepath.Join(t.dir, "rsyslog.conf")
		if err := os.WriteFile(config, fmt.Appendf(nil, rsyslogConfig, t.dir, host, port, t.broker.Addr, t.topic), 0o644); err != nil {
			return err
		}
		if report, err := exec.CommandContext(ctx, rsyslogd, "-N1", "-f", config).CombinedOutput(); err != nil {
			return fmt.Errorf("rsyslogd refuses its configuration (is Debian's rsyslog-kafka installed?): %w\n%s", err, report)
		}
		return withDaemon(ctx, exec.Command(rsyslogd, "-n", "-f", config, "-i", filepath.Join(t.dir, "rsyslog.pid")), job)
	}
}
