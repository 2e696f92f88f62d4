package main

import (
	"strings"
	"testing"
)

func digestOf(lines string) *digest {
	d := new(digest)
	for line := range strings.SplitSeq(lines, ",") {
		d.add([]byte(line))
	}
	return d
}

func TestDigestAcceptsOnlyTheSameLinesInTheSameOrder(t *testing.T) {
	const sent = "ab,c,d"
	if err := digestOf(sent).mustEqual(digestOf(sent)); err != nil {
		t.Error(err)
	}
	for _, arrived := range []string{"ab,c", "ab,c,d,d", "ab,d,c", "a,bc,d", "ab,c,c", "xb,c,d"} {
		if digestOf(arrived).mustEqual(digestOf(sent)) == nil {
			t.Errorf("%q passed for %q", arrived, sent)
		}
	}
}
