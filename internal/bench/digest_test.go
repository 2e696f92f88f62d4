package main

import (
	"errors"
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
	if err := digestOf("ab,d,c").mustEqual(digestOf(sent)); !errors.Is(err, errReordered) {
		t.Errorf("swapped lines gave %v", err)
	}
	for _, arrived := range []string{"ab,c", "ab,c,d,d", "a,bc,d", "ab,c,c", "xb,c,d"} {
		if err := digestOf(arrived).mustEqual(digestOf(sent)); err == nil || errors.Is(err, errReordered) {
			t.Errorf("%q in place of %q gave %v", arrived, sent, err)
		}
	}
}
