package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/testrig"
)

// syslogNGConfig has a wide flow-control window and large reads. librdkafka gets the linger that kcat gets, and a
// queue too large to fill.
const syslogNGConfig = `@version: current
options { keep-hostname(yes); use-dns(no); dns-cache(no); stats-freq(0); };
log {
  source {
    network(ip(%q) port(%s) transport("tcp") flags(syslog-protocol)
      max-connections(2) log-iw-size(500000) log-fetch-limit(10000));
  };
  destination {
    kafka-c(bootstrap-servers(%q) topic(%q) message("$MSG") log-fifo-size(500000)
      config("acks" => "all" "linger.ms" => "20"
        "queue.buffering.max.messages" => "10000000" "queue.buffering.max.kbytes" => "2097151"));
  };
  flags(flow-control);
};
`

// unpackSyslogNG fetches Debian's packages once, and returns the folder that they are unpacked in. They can't be
// installed beside rsyslog's.
func unpackSyslogNG(ctx context.Context) (string, error) {
	cache, err := testrig.CacheDir("syslog-ng")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", `
		test -d root && exit
		apt-get download syslog-ng-core syslog-ng-mod-rdkafka libivykis0 libjson-c5 libnet1 libpcre3 libwrap0
		for package in *.deb; do dpkg -x "$package" partial; done
		mv partial root`)
	cmd.Dir = cache
	if report, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpack Debian's syslog-ng: %w\n%s", err, report)
	}
	return filepath.Join(cache, "root"), nil
}

func syslogNGCommand(root string, args ...string) *exec.Cmd {
	libraries, _ := filepath.Glob(filepath.Join(root, "usr", "lib", "*"))
	older, _ := filepath.Glob(filepath.Join(root, "lib", "*"))
	modules, _ := filepath.Glob(filepath.Join(root, "usr", "lib", "syslog-ng", "[0-9]*"))
	cmd := exec.Command(filepath.Join(root, "usr", "sbin", "syslog-ng"), append(args, "--module-path", strings.Join(modules, ":"))...)
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(append(libraries, older...), ":"))
	return cmd
}

func syslogNGVersion(root string) string {
	text, _ := syslogNGCommand(root, "--version").Output() // what can't be run is "unknown"
	return firstGroup(`\((\S+)\)`, text)
}

// syslogNGServer runs a syslog-ng that shares nothing with the system's.
func syslogNGServer(root string) syslogServer {
	return func(ctx context.Context, t trial, addr string, job func(context.Context, daemon) error) error {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			return err
		}
		in := func(name string) string { return filepath.Join(t.dir, name) }
		if err := os.WriteFile(in("conf"), fmt.Appendf(nil, syslogNGConfig, host, port, t.broker.Addr, t.topic), 0o644); err != nil {
			return err
		}
		return withDaemon(ctx, syslogNGCommand(root, "--foreground", "--stderr", "--no-caps",
			"--cfgfile", in("conf"), "--persist-file", in("persist"), "--pidfile", in("pid"), "--control", in("control")), job)
	}
}
