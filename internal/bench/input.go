package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

const typicalLineBytes = 200

var (
	crcTable = crc64.MakeTable(crc64.ECMA)

	methods  = []string{"GET", "GET", "GET", "POST", "PUT"}
	sections = []string{"/api/v2/orders", "/api/v2/users", "/static/img", "/search", "/products/detail"}
	statuses = []int{200, 200, 200, 200, 302, 404, 500}
	browsers = []string{
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Mobile/15E148",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/126.0 Safari/537.36",
	}
)

// digest stands for a sequence of lines: any loss, repeat, change or swap alters it.
type digest struct {
	lines int
	crc   uint64
}

func (d *digest) add(line []byte) {
	d.lines++
	d.crc = crc64.Update(crc64.Update(d.crc, crcTable, line), crcTable, []byte{'\n'})
}

type input struct {
	path   string
	digest digest
}

// generate writes the same lines every time. The file is synced, so that no shipper's fsync pays
// for it, and looks old, so that none waits for it to settle.
func generate(ctx context.Context, path string, lines int) (input, error) {
	file, err := os.Create(path)
	if err != nil {
		return input{}, err
	}
	written, err := writeLines(ctx, file, lines)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return input{}, err
	}
	yesterday := time.Now().Add(-24 * time.Hour)
	return input{path, written}, os.Chtimes(path, yesterday, yesterday)
}

func writeLines(ctx context.Context, file io.Writer, lines int) (written digest, err error) {
	out := bufio.NewWriterSize(file, 1<<20)
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC)
	var line []byte
	for number := 0; number < lines && err == nil; number++ {
		line = appendAccessLine(line[:0], random, start.Add(time.Duration(number)*time.Millisecond))
		written.add(line)
		line = append(line, '\n')
		if _, err = out.Write(line); err == nil {
			err = ctx.Err()
		}
	}
	if err != nil {
		return written, err
	}
	return written, out.Flush()
}

// appendAccessLine appends a line of the combined log format.
func appendAccessLine(line []byte, random *rand.Rand, at time.Time) []byte {
	return fmt.Appendf(line, `10.%d.%d.%d - - [%s] "%s %s/%d?s=%08x HTTP/1.1" %d %d "https://example.com/" "%s"`,
		random.IntN(256), random.IntN(256), random.IntN(256), at.Format("02/Jan/2006:15:04:05 -0700"),
		pick(random, methods), pick(random, sections), random.IntN(1_000_000), random.Uint32(),
		pick(random, statuses), random.IntN(50_000), pick(random, browsers))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
