package seglog

import (
	"errors"

	"github.com/millrace/millrace/internal/system"
)

// recover reads the directory and, unless the log is read-only, makes it fit for writing.
func (l *Log) recover() error {
	// The mark is read before the files, so that it can't lead them when another process writes.
	mark, err := l.readFormat()
	if errors.Is(err, errNoLog) && !l.readOnly {
		err = l.createFormat()
	}
	if err != nil {
		return err
	}
	if l.files, err = l.listFiles(); err != nil {
		return err
	}
	if len(l.files) == 0 {
		l.files = []file{{first: 1}}
	}
	scan, err := l.scanTail(mark)
	if err != nil {
		return err
	}
	kept, damage := scan.judge()
	damaged := false
	for _, d := range damage {
		l.report(d)
		damaged = damaged || !d.Torn
	}
	l.tail().bytes, l.syncedBytes = kept.Offset, kept.Offset
	l.last, l.synced = kept.Index-1, kept.Index-1
	for _, f := range l.files {
		l.totalBytes += f.bytes
	}
	if l.readOnly {
		return nil
	}
	if err := l.cutFile(*l.tail()); err != nil || !damaged {
		return err
	}
	// The library can't append to a damaged file. It stays as it is, and readers skip the damage.
	return l.startFile()
}

// tailScan is what the last file holds.
type tailScan struct {
	path      string
	fileBytes int64
	gaps      []Damage // before whole entries
	end       Position // after the last whole entry
	synced    uint64   // the highest index that anything vouches was fsynced
}

func (l *Log) scanTail(mark uint64) (tailScan, error) {
	tail := *l.tail()
	scan := tailScan{path: l.path(tail.first), fileBytes: tail.bytes, end: Position{Index: tail.first}, synced: mark}
	if tail.bytes == 0 {
		return scan, nil
	}
	handle, err := system.OpenToRead(scan.path)
	if err != nil {
		return scan, err
	}
	defer handle.Close()
	s := scanner{file: handle, end: tail.bytes, marker: l.marker}
	for {
		f, found, err := s.next(scan.end.Offset, scan.end.Index)
		if err != nil || !found {
			return scan, err
		}
		if gap, ok := gapBefore(f, scan.path, scan.end); ok {
			scan.gaps = append(scan.gaps, gap)
		}
		scan.end = Position{f.index + 1, f.end}
		scan.synced = max(scan.synced, f.synced)
	}
}

// judge returns where the log ends, and all damage up to there and beyond.
//
// A gap among fsynced entries is damage, and what follows it is kept. A gap that reaches above them
// is a torn write, and whole entries after it go too: they were never acknowledged, and to keep
// them would put them before the missing ones when those are sent again.
func (s tailScan) judge() (kept Position, damage []Damage) {
	last := Damage{Path: s.path, Offset: s.end.Offset, Bytes: s.fileBytes - s.end.Offset, FirstIndex: s.end.Index}
	for _, gap := range s.gaps {
		if gap.FirstIndex+max(gap.Entries, 1)-1 > s.synced {
			last = gap
			break
		}
		damage = append(damage, gap)
	}
	kept = Position{last.FirstIndex, last.Offset}
	if last.FirstIndex <= s.synced {
		last.Entries = s.synced + 1 - last.FirstIndex
		damage = append(damage, last)
		kept = Position{s.synced + 1, last.Offset + last.Bytes}
	}
	if kept.Offset < s.fileBytes {
		damage = append(damage, Damage{Path: s.path, Offset: kept.Offset, Bytes: s.fileBytes - kept.Offset, Torn: true})
	}
	return kept, damage
}
