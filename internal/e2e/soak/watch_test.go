//go:build linux && soak

package soak

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	samplesPerPart = 100
	// maxDirBytes ends a run before the five data directories can hold 3 GB.
	maxDirBytes = 500 << 20
)

// watch samples every process for the length of the run. What it has found is for reading after stop.
type watch struct {
	t        *testing.T
	began    time.Time
	length   time.Duration
	subjects []*subject
	stop     func()
	// disturbed is set from a fault until the cluster is whole again. Connections are missing then, with their
	// goroutines and descriptors, so a process's figures would go by the faults that a part happened to get.
	disturbed atomic.Bool
}

// subject is a process, through all its runs, and its samples.
type subject struct {
	name     string
	dataDir  string
	monitor  monitor
	broker   bool
	survivor bool         // the others are judged only by disk and resident memory, since they forget their leaks
	pid      atomic.Int64 // of its present run

	heap, resident, goroutines, descriptors, disk series
	// starts are the first offsets that are kept, of the partitions that it led.
	starts [parts]map[partition]float64
	// profiles are each part's last, by kind.
	profiles [parts]map[string][]byte
}

func startWatch(b *testbed, length time.Duration) *watch {
	w := &watch{t: b.t, began: time.Now(), length: length}
	for i, broker := range b.cluster.Brokers {
		w.subjects = append(w.subjects, &subject{name: broker.String(), dataDir: broker.DataDir, monitor: b.monitors[i], broker: true})
	}
	for _, s := range b.shippers() {
		w.subjects = append(w.subjects, &subject{name: s.name, dataDir: filepath.Join(s.home, "data"), monitor: s.monitor})
	}
	w.subjects[0].survivor, w.subjects[copies].survivor = true, true
	w.settle(b)
	var tasks []task
	for _, s := range w.subjects {
		tasks = append(tasks, func(ctx context.Context, _ *rand.Rand) error { return w.follow(ctx, s) })
	}
	w.stop = b.launch(tasks...)
	return w
}

// settle ends a disturbance, which may have replaced processes.
func (w *watch) settle(b *testbed) {
	for i, broker := range b.cluster.Brokers {
		w.subjects[i].pid.Store(int64(broker.PID()))
	}
	for i, s := range b.shippers() {
		w.subjects[copies+i].pid.Store(int64(s.PID()))
	}
	w.disturbed.Store(false)
}

func (w *watch) over() bool { return time.Since(w.began) >= w.length }

func (w *watch) part() int { return min(int(time.Since(w.began)/(w.length/parts)), parts-1) }

func (w *watch) follow(ctx context.Context, s *subject) error {
	for faultrig.Pause(ctx, max(time.Second, w.length/parts/samplesPerPart)) {
		part, size := w.part(), dirBytes(s.dataDir)
		if size > maxDirBytes {
			return fmt.Errorf("the data directory of %s holds %d MiB", s.name, size>>20)
		}
		s.disk[part] = append(s.disk[part], float64(size)/mebibyte)
		if s.broker {
			s.sampleStarts(ctx, part)
		}
		if w.disturbed.Load() {
			continue
		}
		if s.sampleResident(part); s.survivor {
			s.sampleProcess(ctx, part)
		}
	}
	return nil
}

// sampleResident sees what the heap's figure can't, such as mapped buffers.
func (s *subject) sampleResident(part int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid.Load())) // none, if a fault has just ended it
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err == nil {
		s.resident[part] = append(s.resident[part], kib/1024)
	}
}

// sampleProcess has the garbage collected first, so that the heap is what is live. It takes two collections to empty the pools.
func (s *subject) sampleProcess(ctx context.Context, part int) {
	profiles := map[string][]byte{}
	for _, kind := range []string{"goroutine", "heap"} {
		profile, err := s.monitor.get(ctx, "/debug/pprof/"+kind+"?gc=1")
		if err != nil {
			return
		}
		profiles[kind] = profile
	}
	live, err := s.monitor.liveHeapBytes(ctx)
	if err != nil {
		return
	}
	metrics, err := s.monitor.scrape(ctx)
	if err != nil {
		return
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.pid.Load()))
	if err != nil {
		return
	}
	s.profiles[part] = profiles
	s.heap[part] = append(s.heap[part], live/mebibyte)
	s.goroutines[part] = append(s.goroutines[part], metrics.Sum("go_goroutines"))
	s.descriptors[part] = append(s.descriptors[part], float64(len(descriptors)))
}

func (s *subject) sampleStarts(ctx context.Context, part int) {
	metrics, _ := s.monitor.scrape(ctx) // none, while it is away
	if s.starts[part] == nil {
		s.starts[part] = map[partition]float64{}
	}
	for _, p := range linePartitions() {
		if start := metrics.Sum("millrace_partition_start_offset", p.labels()...); start > s.starts[part][p] {
			s.starts[part][p] = start
		}
	}
}

func linePartitions() (all []partition) {
	for _, topic := range lineTopics {
		for index := range int32(partitions) {
			all = append(all, partition{topic, index})
		}
	}
	return all
}

func (p partition) labels() []string {
	return []string{fmt.Sprintf("topic=%q", p.topic), fmt.Sprintf(`partition="%d"`, p.index)}
}

// dirBytes counts whole blocks, so that empty files and folders that pile up show too. It passes over what is deleted meanwhile.
func dirBytes(dir string) (total int64) {
	const block = 4096
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += (info.Size()/block + 1) * block
			}
		}
		return nil
	})
	return total
}
