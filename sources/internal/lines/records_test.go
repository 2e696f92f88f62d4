package lines

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func criAt(second int, stream, tag, text string) string {
	return fmt.Sprintf("2026-12-25T10:00:%02d.5Z %s %s %s\n", second, stream, tag, text)
}

func cri(stream, tag, text string) string { return criAt(0, stream, tag, text) }

func docker(stream, text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return fmt.Sprintf(`{"log":%s,"stream":%q,"time":"2026-12-25T10:00:00.5Z"}`+"\n", quoted, stream)
}

func TestPartialLinesAreJoinedPerStream(t *testing.T) {
	r := setup{container: true, charset: "GBK"}.rig(t).read(Position{},
		cri("stdout", "P", "a\xD6"), docker("stderr", "系"), "other \xD6\xD0\n", criAt(1, "stdout", "P", "\xD0\r"),
		docker("stderr", "统\n"), criAt(1, "stdout", "F", ""))
	r.want("other 中", "系统", "a中")
	for i, want := range []string{"", "stderr", "stdout"} {
		if got := r.Events()[i].Headers["stream"]; got != want {
			t.Errorf("event %d has the stream %q", i, got)
		}
	}
	if want := time.Date(2026, 12, 25, 10, 0, 0, 5e8, time.UTC); !r.times[2].Equal(want) || r.counter("unparsed_lines") != 1 {
		t.Errorf("the time is %v, and %d lines were counted as unparsed", r.times[2], r.counter("unparsed_lines"))
	}
}

func TestMultilineAppliesToEachStream(t *testing.T) {
	setup{container: true, rule: "java"}.rig(t).read(Position{},
		cri("stderr", "F", "failed"), cri("stdout", "F", "a"), cri("stderr", "P", "\ta"), cri("stdout", "F", "b"),
		cri("stderr", "F", "t c")).want("a", "b", "failed\n\tat c")
}

func TestReleaseKeepsAnUnfinishedLineAndEndDoesNot(t *testing.T) {
	r := setup{container: true, rule: "java"}.rig(t)
	reader, first := r.reader(Position{}), cri("stdout", "F", "a")
	r.feed(reader, first, cri("stdout", "P", "b"))
	r.must(reader.Release(t.Context()))
	if r.want("a"); r.lastEnd().Offset != int64(len(first)) {
		t.Errorf("the position is %+v", r.lastEnd())
	}
	wantHolds(t, reader, true, false)
	r.must(reader.End(t.Context()))
	r.feed(reader, cri("stdout", "F", ""))
	r.must(reader.End(t.Context()))
	r.want("a", "b")
}

func TestABusyStreamDoesNotKeepASilentOneWaiting(t *testing.T) {
	r := setup{container: true, rule: "java"}.rig(t)
	reader := r.reader(Position{})
	r.feed(reader, cri("stderr", "F", "late"), criAt(2, "stdout", "F", "a"))
	r.want()
	r.feed(reader, criAt(3, "stdout", "F", "b"))
	r.want("late", "a")

	r = setup{container: true}.rig(t)
	reader = r.reader(Position{})
	r.feed(reader, cri("stderr", "P", "half"), strings.Repeat(cri("stdout", "F", strings.Repeat("a", 1024)), maxLagBytes/1024))
	if wantHolds(t, reader, false, false); r.lastEnd().Offset != reader.Offset() || !strings.Contains(bodiesOf(r), "|half|") {
		t.Errorf("the position is %+v of %d", r.lastEnd(), reader.Offset())
	}
}

func TestEndlessPartialsAreSplitAndMoveThePosition(t *testing.T) {
	r := setup{container: true, limit: 100}.rig(t)
	reader := r.reader(Position{})
	r.feed(reader, strings.Repeat(cri("stdout", "P", "0123456"), 1000))
	if behind := reader.Offset() - r.lastEnd().Offset; behind > 1000 {
		t.Errorf("the position is %d bytes behind", behind)
	}
	r.must(reader.End(t.Context()))
	if strings.Join(r.bodies(), "") != strings.Repeat("0123456", 1000) || r.Events()[69].Headers["split"] != "last" {
		t.Errorf("got %+v", r.Events())
	}
}

func TestALineTooLongForARecordIsDeliveredAsItIs(t *testing.T) {
	line := cri("stdout", "F", strings.Repeat("a", 2*recordSlackBytes))
	r := setup{container: true}.rig(t).read(Position{}, line, cri("stdout", "F", "\tb"))
	if strings.Join(r.bodies(), "") != strings.TrimSuffix(line, "\n")+"\tb" || r.counter("unparsed_lines") != 1 {
		t.Errorf("got %.50q, and counted %d", r.bodies(), r.counter("unparsed_lines"))
	}
}

func TestAContainerLogCannotBeUTF16(t *testing.T) {
	var c sourcetest.Checker
	s := FileDefaults()
	s.Charset = "UTF-16LE"
	s.CheckContainer(&c)
	if _, err := NewFileFormat(s, true, new(sourcetest.Pipeline).Env()); err == nil || !strings.Contains(c.String(), "can't hold UTF-16LE") {
		t.Errorf("got %v and %q", err, c.String())
	}
}
