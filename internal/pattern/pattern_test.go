package pattern

import (
	"regexp"
	"testing"
)

func TestReplacementsStopAtTheLimit(t *testing.T) {
	p := Regexp{regexp.MustCompile("(a)")}
	if got, replaced, err := p.AppendReplaced([]byte(">"), []byte("baa"), []byte("$1$1"), 5); string(got) != ">baaaa" || !replaced || err != nil {
		t.Errorf("got %q, %v, %v", got, replaced, err)
	}
	if got, _, err := p.AppendReplaced([]byte(">"), []byte("baa"), []byte("$1$1"), 4); string(got) != ">" || err == nil {
		t.Errorf("past the limit, got %q, %v", got, err)
	}
}
