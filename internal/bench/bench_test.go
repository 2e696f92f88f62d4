package main

import (
	"bytes"
	"strings"
	"testing"
)

func digestOf(lines ...string) (d digest) {
	for _, line := range lines {
		d.add([]byte(line))
	}
	return d
}

func TestInputIsSeededAndItsDigestIsThatOfItsLines(t *testing.T) {
	const lines = 1000
	var first, second bytes.Buffer
	written, err := writeLines(t.Context(), &first, lines)
	if _, again := writeLines(t.Context(), &second, lines); err != nil || again != nil {
		t.Fatal(err, again)
	}
	if first.String() != second.String() {
		t.Error("two inputs differ")
	}
	if mean := first.Len() / lines; mean < typicalLineBytes-10 || mean > typicalLineBytes+10 {
		t.Errorf("a line has %d bytes on average, want about %d", mean, typicalLineBytes)
	}
	if read := digestOf(strings.Split(strings.TrimSuffix(first.String(), "\n"), "\n")...); read != written {
		t.Errorf("the file's digest is %v, but %v was reported", read, written)
	}
}

func TestDigestNoticesOrderAndBoundaries(t *testing.T) {
	for _, other := range [][]string{{"c", "ab"}, {"a", "bc"}, {"ab", "ab"}} {
		if digestOf(other...) == digestOf("ab", "c") {
			t.Errorf("%q passes for the lines ab and c", other)
		}
	}
}

func TestEachTargetCanBeMissedAlone(t *testing.T) {
	for missed, spoil := range map[string]func(results){
		"":                               func(results) {},
		"memory channel: CPU per line":   func(r results) { r.usual[memoryAgent.name][1].CPUSeconds = 1.3 },
		"memory channel: lines a second": func(r results) { r.usual[memoryAgent.name][1].WallSeconds = 2 },
		"WAL channel: CPU per line":      func(r results) { r.usual[walAgent.name][0].CPUSeconds = 2.1 },
		"memory channel: peak RSS of":    func(r results) { r.usual[memoryAgent.name][0].PeakMiB = 65 },
		"WAL channel: peak RSS on 10":    func(r results) { r.large[walAgent.name][0].PeakMiB = 65 },
	} {
		r := results{
			lines: 1_000_000, runs: 3,
			usual: map[string]samples{
				kcat.name:        {{2, 2, 90}},
				memoryAgent.name: {{0.5, 0.5, 30}, {1, 1.2, 30}, {9, 9, 30}},
				walAgent.name:    {{3, 2, 64}},
			},
			large: map[string]samples{memoryAgent.name: {{10, 10, 30}}, walAgent.name: {{30, 20, 40}}},
		}
		spoil(r)
		for _, target := range r.targets() {
			if wantMiss := missed != "" && strings.HasPrefix(target.what, missed); target.met == wantMiss {
				t.Errorf("with %q spoilt: %+v", missed, target)
			}
		}
		if want := missed != ""; r.missed() != want || strings.Contains(r.markdown(), "| miss |") != want {
			t.Errorf("with %q spoilt, missed is %t and the report is:\n%s", missed, r.missed(), r.markdown())
		}
	}
}
