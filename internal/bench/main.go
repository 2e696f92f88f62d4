// Bench measures bin/agent beside other shippers and Apache Kafka, prints the figures as Markdown,
// and exits with status 1 if one misses its target. Every run checks what arrived. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A suite measures one job, and adds its figures and targets to the report.
type suite struct {
	name string
	run  func(context.Context, *rig, *report) error
}

var suites = []suite{
	{"latency", benchLatency},
	{"idle", benchIdle},
	{"files", benchFiles},
	{"gbk", benchGBK},
	{"features", benchFeatures},
	{"syslog", benchSyslog},
	{"tail", benchTail},
	{"throughput", benchThroughput},
	{"delivery", benchDelivery},
	{"start", benchStart},
	{"crowd", benchCrowd},
	{"scale", benchScale},
	{"failover", benchFailover},
	{"steady", benchSteady},
}

type options struct {
	lines, records, runs, tries int
	storedGB                    float64
	agent, dir, chart           string
	suites                      []suite

	latencyTime, idleTime, steadyTime time.Duration
}

func main() {
	log.SetFlags(log.Ltime)
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (options, error) {
	var all []string
	for _, s := range suites {
		all = append(all, s.name)
	}
	var opts options
	flag.IntVar(&opts.lines, "lines", 2_000_000, "lines in each run")
	flag.IntVar(&opts.records, "records", 512<<10, "records of 1 KiB in each run of the throughput suite")
	flag.Float64Var(&opts.storedGB, "stored-gb", 10, "gigabytes that a broker holds in the start and scale suites")
	flag.StringVar(&opts.chart, "chart", "", "a file to draw the ratios in, as SVG")
	flag.IntVar(&opts.runs, "runs", 5, "runs of each shipper or broker; the tail suite makes twice as many")
	flag.IntVar(&opts.tries, "tries", 20, "tries of each fault in the failover suite, half of them on the controller")
	flag.StringVar(&opts.agent, "agent", "", "the agent to measure (default: the checkout's bin/agent)")
	flag.StringVar(&opts.dir, "dir", "", "a folder on the disk to use (default: the checkout's .cache/bench)")
	flag.DurationVar(&opts.latencyTime, "latency-time", 10*time.Second, "how long each run of the latency and delivery suites writes")
	flag.DurationVar(&opts.idleTime, "idle-time", 20*time.Second, "how long the idle suite measures")
	flag.DurationVar(&opts.steadyTime, "steady-time", 10*time.Minute, "how long the steady suite loads the cluster")
	chosen := flag.String("suites", strings.Join(all, ","), "the suites to run")
	flag.Parse()
	if opts.lines < 2 || min(opts.records, opts.runs) < 1 || opts.storedGB < 0.1 || flag.NArg() > 0 {
		return opts, errors.New("the least -lines is 2, -records 1, -runs 1 and -stored-gb 0.1, and there are no arguments but flags")
	}
	if opts.tries < 2 || opts.tries%2 != 0 {
		return opts, errors.New("-tries must be even and at least 2, since half of them are on the controller")
	}
	if min(opts.latencyTime, opts.idleTime, opts.steadyTime) < time.Second {
		return opts, errors.New("-latency-time, -idle-time and -steady-time must be at least 1s")
	}
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(all, name)
		if i < 0 {
			return opts, fmt.Errorf("unknown suite %q: choose from %s", name, strings.Join(all, ", "))
		}
		opts.suites = append(opts.suites, suites[i])
	}
	return opts, nil
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := newRig(opts)
	if err != nil {
		return err
	}
	defer r.close()

	out := &report{out: os.Stdout}
	out.paragraph("%s", describeMachine(r.dir))
	for _, s := range opts.suites {
		if err := s.run(ctx, r, out); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if opts.chart != "" {
		if err := os.WriteFile(opts.chart, drawChart(out.panels), 0o644); err != nil {
			return err
		}
	}
	if out.misses > 0 {
		return fmt.Errorf("targets missed: %d", out.misses)
	}
	return nil
}
