package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

var (
	methods  = []string{"GET", "GET", "GET", "POST", "PUT"}
	sections = []string{"api/v1/orders", "api/v2/users", "static/img", "search", "checkout/cart"}
	statuses = []int{200, 200, 200, 200, 204, 302, 304, 404, 500}
	browsers = []string{
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Safari/604.1",
		"okhttp/4.12.0",
	}
)

// accessLog yields the same access-log lines every time, of about 200 bytes and without line ends.
// A line is valid only until the next.
func accessLog(count int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		var line []byte
		for i := range count {
			second := i / 1000
			line = fmt.Appendf(line[:0],
				`10.%d.%d.%d - - [01/Mar/2026:%02d:%02d:%02d +0000] "%s /%s/%d?id=%016x HTTP/1.1" %d %d "https://shop.example.com/home" "%s"`,
				random.IntN(256), random.IntN(256), random.IntN(256), second/3600%24, second/60%60, second%60,
				pick(random, methods), pick(random, sections), i, random.Uint64(),
				pick(random, statuses), random.IntN(100_000), pick(random, browsers))
			if !yield(line) {
				return
			}
		}
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// An input is a file of log lines, and the digest of what must arrive from it.
type input struct {
	path string
	want digest
}

// withInput lends the job a file of so many access-log lines, each after the prefix. The digest leaves the prefix out.
func (r *rig) withInput(lines int, prefix string, job func(*input) error) error {
	stored := []byte(prefix)
	return r.withLines(accessLog(lines), func(line []byte) ([]byte, error) {
		stored = append(stored[:len(prefix)], line...)
		return stored, nil
	}, job)
}

// withLines lends the job a file of the encoded lines. It is an hour old, so that no shipper waits for it to settle.
func (r *rig) withLines(lines iter.Seq[[]byte], encode func([]byte) ([]byte, error), job func(*input) error) error {
	file, err := os.CreateTemp(r.dir, "input-")
	if err != nil {
		return err
	}
	in := &input{path: file.Name()}
	buffer := bufio.NewWriterSize(file, 1<<20)
	for line := range lines {
		in.want.add(line)
		stored, err := encode(line)
		if err != nil {
			return errors.Join(err, file.Close())
		}
		_, _ = buffer.Write(stored) // Flush reports any failure
		_ = buffer.WriteByte('\n')
	}
	old := time.Now().Add(-time.Hour)
	if err = errors.Join(buffer.Flush(), file.Close(), os.Chtimes(in.path, old, old)); err == nil {
		err = job(in)
	}
	return errors.Join(err, os.Remove(in.path))
}

// linkInto gives the input a second name in a new folder.
func (in *input) linkInto(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Link(in.path, filepath.Join(dir, "access.log"))
}

func (in *input) String() string {
	return fmt.Sprintf("%s lines of %d bytes on average",
		grouped(float64(in.want.lines)), in.want.bytes/in.want.lines)
}
