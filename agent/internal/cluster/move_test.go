package cluster

import (
	"slices"
	"testing"
)

func TestAReassignmentFileMayBeginWithAByteOrderMark(t *testing.T) {
	const text = `{"partitions":[{"topic":"a","partition":0,"replicas":[2,1]}]}`
	utf16 := "\xff\xfe"
	for _, c := range text {
		utf16 += string(c) + "\x00"
	}
	for _, file := range []string{"\ufeff" + text, utf16} {
		got, err := parseAssignments([]byte(file))
		if err != nil || len(got) != 1 || got[0].Topic != "a" || !slices.Equal(got[0].Replicas, []int32{2, 1}) {
			t.Errorf("%.8q gave %v, %v", file, got, err)
		}
	}
}
