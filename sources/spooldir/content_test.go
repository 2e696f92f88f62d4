package spooldir

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestArchivesAreUnpackedWithAllTheirMembers(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Charset = "GBK"
	s.put("a.log.GZ", gzipped("1\n\xD6")+gzipped("")+gzipped("\xD0\n3"))
	s.put("empty.gz", "")
	r := s.once()
	r.want("1", "中", "3")
	s.wantNames("a.log.GZ.COMPLETED", "empty.gz.COMPLETED")
	if offset := r.Events()[2].Headers["offset"]; offset != "5" {
		t.Errorf("the last line is at %s", offset)
	}
}

func TestAnArchiveCutAnywhereButBetweenMembersIsCorrupt(t *testing.T) {
	t.Parallel()
	first := gzipped("first\n")
	// The second member has a name in its header.
	second := gzipped("second\n")
	whole := first + second[:3] + "\x08" + second[4:10] + "name\x00" + second[10:]
	for size := 1; size <= len(whole); size++ {
		_, err := io.ReadAll(&archive{disk: strings.NewReader(whole[:size])})
		if sound := size == len(first) || size == len(whole); errors.Is(err, errCorrupt) == sound {
			t.Errorf("the first %d of %d bytes gave %v", size, len(whole), err)
		}
	}
}

func TestACorruptArchiveStaysUntilItIsMended(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	lines, content := numbered("a", 3000)
	packed := gzipped(content)
	s.put("cut.gz", packed[:len(packed)/2])
	s.put("plain.gz", "this is no archive\n")
	s.put("good.log", "good\n")
	single := s.prepare(true)
	if err := single.toEnd(); err == nil || strings.Count(err.Error(), ".gz: the gzip archive is cut short or corrupt") != 2 {
		t.Errorf("a single run gave %v", err)
	}
	sent := len(single.Events()) - 1
	single.want(append(lines[:sent:sent], "good")...)
	s.wantNames("cut.gz", "good.log.COMPLETED", "plain.gz")

	r := s.start()
	r.waitForTrouble("cut.gz")
	s.append("cut.gz", packed[len(packed)/2:])
	s.waitForName("cut.gz.COMPLETED")
	r.want(lines[sent:]...)
	r.waitForTrouble("plain.gz")
	s.must(os.Remove(s.path("plain.gz")))
	r.waitForNoTrouble()
}

func TestASlowCopyArrivesWholeAndOnce(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Charset, s.Settle = "GBK", time.Hour
	r := s.start()
	s.append("slow.log", "1\nhalf \x94\x39")
	r.waitForBody("1")
	s.put("good.log", "good\n")
	r.waitForBody("good")
	s.append("slow.log", "\xFC\x36\nlast \xD6")
	r.waitForBody("half 😀")
	r.stop()
	r.want("1", "good", "half 😀")
	s.wantNames("good.log", "slow.log")

	s.append("slow.log", "\xD0")
	s.Settle = 0
	next := s.once()
	next.want("last 中")
	if next.Events()[0].Stream != r.Events()[0].Stream {
		t.Error("the stream's name changed")
	}
}

func TestAPreallocatedFileIsReadAsItIsFilled(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.Settle, s.MaxEventSize = time.Hour, 128
	lines, content := numbered("a", 40)
	fill := func(from, to int) {
		f, err := os.OpenFile(s.path("a.log"), os.O_WRONLY, 0)
		s.must(err)
		_, err = f.WriteAt([]byte(content[from:to]), int64(from))
		s.must(errors.Join(err, f.Close()))
	}
	s.put("a.log", content[:150]+strings.Repeat("\x00", len(content)-150))
	r := s.start()
	r.waitForBody(lines[0])
	fill(2000, 4000)
	fill(150, 1000)
	r.waitForBody(lines[9])
	fill(1000, 2000)
	r.waitForBody(lines[39])
	r.want(lines...)
}

func TestZeroBytesOfASettledFileAreShipped(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	zeros := strings.Repeat("\x00", 100)
	s.write("a.log", "1\n"+zeros+"\n3\n")
	s.once().want("1", zeros, "3")
}
