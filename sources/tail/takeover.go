package tail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
)

// A source's first start may take over from Flume. Open finds the files that Flume lists, and the first scan
// places their streams (heirs.go). That scan is saved before anything is read, so a crash only starts it over.

// takeover is Flume's position file, until the first scan is over.
type takeover struct {
	stoppedAt int64
	listed    []*listed
	byNumber  map[uint64][]*listed
	// byLane has them by the name that their rotated forms share.
	byLane map[string][]*listed
}

// listed is a file that Flume followed.
type listed struct {
	flumePosition
	// location is where it lay, without links.
	location string
	// file has its inode now, if any does. stream has its content, once that is known.
	file   *file
	stream *stream
}

func (s *source) prepareTakeover() error {
	path := string(s.settings.FlumePositionFile)
	positions, stoppedAt, err := readPositionFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.env.Log.Warn("Flume's position file does not exist, so lines that Flume has sent may be repeated or skipped, as start_at says", "file", path)
		return nil
	}
	if err == nil && len(positions) == 0 {
		err = s.refuseEmptyPositions(stoppedAt)
	}
	if err != nil {
		return fmt.Errorf("flume_position_file %s: %w; nothing has been read: mend the file, or remove the attribute to begin where start_at says", path, err)
	}
	t := &takeover{stoppedAt: stoppedAt, byNumber: map[uint64][]*listed{}, byLane: map[string][]*listed{}}
	folders := map[string]map[uint64]string{}
	for _, p := range positions {
		if slices.ContainsFunc(t.byNumber[p.number], func(l *listed) bool { return l.path == p.path }) {
			continue // it was in two file groups
		}
		l := &listed{flumePosition: p, location: disk.Resolved(p.path)}
		if l.location == p.path {
			l.location = filepath.Join(disk.Resolved(filepath.Dir(p.path)), filepath.Base(p.path))
		}
		if err := s.locate(t, l, folders); err != nil {
			return fmt.Errorf("flume_position_file lists a file that can't be read: %w; nothing has been read, so its position is kept", err)
		}
		lane := lanesOf(l.location)[0]
		t.listed, t.byNumber[p.number], t.byLane[lane] = append(t.listed, l), append(t.byNumber[p.number], l), append(t.byLane[lane], l)
	}
	s.takeover, s.since = t, min(s.since, max(1, stoppedAt))
	return nil
}

// refuseEmptyPositions tells a Flume that followed no file from one that was stopped while it wrote its positions.
func (s *source) refuseEmptyPositions(stoppedAt int64) error {
	for _, seen := range s.settings.walk(s.dataDir).sightings {
		info, err := s.stat(seen.location)
		born := disk.IdentityAt(seen.location).Born
		if err == nil && seen.matched && !seen.ignored && info.Size > 0 && (info.Modified < stoppedAt || born != 0 && born < stoppedAt) {
			return fmt.Errorf("it lists no file, though %s was there when Flume wrote it; Flume may have been stopped in the middle of that", seen.path)
		}
	}
	return nil
}

// locate follows a listed file under whatever name it has in its folder now. folders caches their files by inode.
func (s *source) locate(t *takeover, l *listed, folders map[string]map[uint64]string) error {
	if !s.asksFor(l.path) {
		return nil
	}
	location := l.location
	if info, err := s.stat(location); err == nil && info.Inode != l.number || disk.IsGone(err) {
		dir := filepath.Dir(location)
		if folders[dir] == nil {
			folders[dir] = s.filesByNumber(dir)
		}
		if location = folders[dir][l.number]; location == "" {
			return nil
		}
	}
	handle, info, err := disk.Open(location)
	if disk.IsGone(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer handle.Close()
	if born := disk.BirthOf(handle); born <= t.stoppedAt { // else the inode was used again
		if l.file = s.files[inodeOf(info)]; l.file == nil {
			l.file = &file{sighting: sighting{path: l.path, location: location}, inode: inodeOf(info), born: born, seen: info}
			s.files[l.file.inode] = l.file
		}
	}
	return nil
}

func (s *source) filesByNumber(dir string) map[uint64]string {
	files := map[uint64]string{}
	entries, _ := os.ReadDir(dir) // the scan reports a failure
	for _, entry := range entries {
		location := filepath.Join(dir, entry.Name())
		if info, err := s.stat(location); err == nil && entry.Type().IsRegular() {
			files[info.Inode] = location
		}
	}
	return files
}

// listingOf returns Flume's entry for f's inode, or nil. It is also for the files that locate passes over: those
// that were moved to another folder, and those that the globs reach by other links than Flume did.
func (t *takeover) listingOf(f *file) *listed {
	for _, l := range t.byNumber[f.inode.number] {
		if l.file == nil && l.mayBeCalled(f.location) && disk.IdentityAt(f.location).Born <= t.stoppedAt {
			l.file = f
		}
		if l.file == f {
			return l
		}
	}
	return nil
}

// mayBeCalled keeps another disk's file of the same number apart. Java garbles names that its locale can't hold.
func (l *listed) mayBeCalled(location string) bool {
	return filepath.Base(location) == filepath.Base(l.location) || derivesFrom(location, l.location) || strings.ContainsAny(l.path, "?\uFFFD")
}

// needs reports whether a file that would be history may hold lines that Flume has not sent. t may be nil.
func (t *takeover) needs(f *file) bool {
	return t != nil && (t.listingOf(f) != nil || !f.ignored && t.followsListed(f) ||
		len(t.byLane[lanesOf(f.location)[0]]) > 0 && t.mayBeMadeSince(f))
}

func (t *takeover) mayBeMadeSince(f *file) bool {
	born := disk.IdentityAt(f.location).Born
	if born == 0 {
		born = f.seen.Changed
	}
	return born > t.stoppedAt
}

// followsListed reports whether f took the name of a listed file that was rotated. That tells even where the
// position file's time does not, as after a copy.
func (t *takeover) followsListed(f *file) bool {
	return slices.ContainsFunc(t.byLane[lanesOf(f.location)[0]], func(l *listed) bool {
		return l.file != nil && l.file.location != l.location && l.file.seen.Modified < f.seen.Modified
	})
}

func (s *source) endTakeover() {
	t, placed := s.takeover, 0
	for _, l := range t.listed {
		switch {
		case l.stream != nil:
			placed++
		case l.file == nil && !s.asksFor(l.path):
		case l.file == nil:
			s.env.Log.Warn("a file that Flume followed is gone or has another inode; what it had gained is not read, and a file of its name is read from its start",
				"file", l.path, "inode", l.number, "from_offset", l.offset)
		case l.offset > 0:
			s.env.Log.Warn("a file no longer fits Flume's position, so it was truncated or replaced; it is read from its start",
				"file", l.path, "position", l.offset, "size", l.file.seen.Size)
		}
	}
	s.env.Log.Info("took over from Flume", "position_file", s.settings.FlumePositionFile,
		"written", time.Unix(0, t.stoppedAt), "listed_files", len(t.listed), "continued_files", placed)
	s.takeover = nil
}
