package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

// syslogHeader makes a line an RFC 5424 message. Each shipper parses it, and sends on only the line.
const syslogHeader = "<134>1 2026-03-01T12:00:00.000Z web-1 nginx 4242 - - "

// A syslogServer runs the job beside a daemon that takes syslog over TCP at addr.
type syslogServer func(ctx context.Context, t trial, addr string, job func(context.Context, daemon) error) error

// benchSyslog sends the same messages over one TCP connection to the agent, rsyslog and syslog-ng.
func benchSyslog(ctx context.Context, r *rig, out *report) error {
	rsyslogd, err := findRsyslogd()
	if err != nil {
		return err
	}
	syslogNG, err := unpackSyslogNG(ctx)
	if err != nil {
		return err
	}
	rsyslog := syslogShipper("rsyslog", rsyslogServer(rsyslogd))
	rsyslog.mayReorder = true // it has several workers
	return r.withInput(r.lines, syslogHeader, func(in *input) error {
		results, err := r.race(ctx, in, r.runs,
			syslogShipper("syslog, memory channel", agentServer("memory")),
			syslogShipper("syslog, WAL channel", agentServer("wal")),
			rsyslog, syslogShipper("syslog-ng", syslogNGServer(syslogNG)))
		if err != nil {
			return err
		}
		memory, baseline := results[0], results[2]
		out.paragraph("## Syslog")
		out.paragraph("%s, as RFC 5424 messages on one TCP connection, until all are in the topic, acks=all. "+
			"Beside rsyslog %s and syslog-ng %s, with their queues in memory. Medians and ranges of %d runs.",
			in, findInOutput(`rsyslogd\s+(\S+)`, rsyslogd, "-v"), syslogNGVersion(syslogNG), r.runs)
		out.comparison(results, baseline)
		// rsyslog writes nothing to disk here, so the memory channel is its like.
		out.targets(
			atLeast("memory channel: messages a second ÷ rsyslog's", memory.rateOver(baseline), 2),
			atMost("memory channel: CPU per message ÷ rsyslog's", memory.cpuOver(baseline), 0.4),
			rssTarget(memory), rssTarget(results[1]))
		out.plotCPU("Syslog", results, baseline)
		return nil
	})
}

func agentServer(channel string) syslogServer {
	return func(ctx context.Context, t trial, addr string, job func(context.Context, daemon) error) error {
		return t.withAgent(ctx, fmt.Sprintf(`source "syslog" "in" {
  listen   = %q
  protocol = "tcp"
  channels = [channel.buffer]
}`, addr), channel, job)
	}
}

func syslogShipper(name string, serve syslogServer) shipper {
	return shipper{name: name, ship: func(ctx context.Context, t trial, in *input) (spent sample, err error) {
		port, err := testrig.ReservePort()
		if err != nil {
			return sample{}, err
		}
		defer port.Release()
		err = serve(ctx, t, port.Addr, func(ctx context.Context, server daemon) (err error) {
			if err := server.AwaitListener(port.Addr, time.Minute); err != nil {
				return err
			}
			spent, err = server.measure(func() error {
				if err := sendFile(ctx, port.Addr, in.path); err != nil {
					return err
				}
				return t.broker.awaitCount(ctx, t.topic, in.want.lines)
			})
			return err
		})
		return spent, err
	}}
}

// sendFile leaves the copying to the kernel, so that the sender takes little CPU from the server.
func sendFile(ctx context.Context, addr, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, err = io.Copy(conn, file)
	return err
}
