package tail

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// archivePatience is how long an archive may be unreadable, while it is written, before that is news.
const archivePatience = 5 * time.Second

// identifyAll gives each file that has content a stream. It reports whether a file is still to be
// looked at, which may be what an orphan waits for.
func (s *source) identifyAll(files []*file) (undecided bool) {
	files = slices.DeleteFunc(files, func(f *file) bool { return f.seen == f.checked && f.trouble == nil })
	// An original is identified before its copies, and a rotated file before its archive.
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(len(a.location)-len(b.location), cmp.Compare(a.location, b.location))
	})
	var found []*stream
	for _, f := range files {
		switch {
		case s.files[f.inode] != f || s.isHistory(f) && !s.hasKin(f, (*stream).awaitsCopy):
		case s.hasKin(f, (*stream).isInDoubt):
			undecided = true // what that file turns out to hold may come before this one
		case s.isBeingPacked(f):
			undecided = true // unpacking it is dear, and would fail
			s.scanSoon()
		case !disk.IsArchive(f.location) || f.seen != f.checked:
			if s.setTrouble(f, s.identify(f)); f.stream != nil {
				found = append(found, f.stream)
			}
			s.trimHandles()
		}
	}
	if s.takeover != nil {
		s.placeAsFlumeLeft(found)
	}
	s.lineUp(found)
	return undecided
}

// lineUp puts new streams in the order of their lines: the oldest first and, where times are equal, a
// rotated one before the one that took its name.
func (s *source) lineUp(found []*stream) {
	slices.Reverse(found)
	slices.SortStableFunc(found, func(a, b *stream) int { return cmp.Compare(a.former.info.Modified, b.former.info.Modified) })
	orderByDate(found)
	for _, copies := range []bool{false, true} {
		for _, st := range found {
			if copies == (st.original != nil) {
				s.join(st)
			}
		}
	}
}

// orderByDate lets the dates in names overrule the files' times, which compressing may have changed.
func orderByDate(streams []*stream) {
	places := map[string][]int{}
	for i, st := range streams {
		if dateAndTime.MatchString(filepath.Base(st.former.location)) {
			places[st.family] = append(places[st.family], i)
		}
	}
	for _, indexes := range places {
		var dated []*stream
		for _, i := range indexes {
			dated = append(dated, streams[i])
		}
		// Only the day and the time: a counter after them is not written to sort as text.
		key := func(st *stream) string { return dateAndTime.FindString(filepath.Base(st.former.location)) }
		slices.SortStableFunc(dated, func(a, b *stream) int { return cmp.Compare(key(a), key(b)) })
		for n, i := range indexes {
			streams[i] = dated[n]
		}
	}
}

// isHistory reports whether a file is of use only as the copy of a stream: nobody asked for it, and
// it was not written while we were following its name.
func (s *source) isHistory(f *file) bool {
	return (f.ignored || !f.matched && f.seen.Modified < s.since) && !s.takeover.needs(f)
}

func (s *source) isBeingPacked(f *file) bool {
	return disk.IsArchive(f.location) && f.changedAt.Equal(s.now) && (f.unfinished || s.byLocation[stem(f.location)] != nil)
}

// examine returns what f holds, and the stream that it is a copy of, if any.
func (s *source) examine(f *file) (samples fingerprint, original *stream, err error) {
	if samples, err = s.fingerprint(f); err != nil || samples.isEmpty() {
		return samples, nil, err
	}
	if original, err = s.originalOf(f, samples); err != nil {
		f.checked = disk.Info{}
	}
	return samples, original, err
}

func (s *source) identify(f *file) error {
	samples, original, err := s.examine(f)
	// A copy may have been sampled half made, and its original truncated before the two were compared. It is whole now.
	if err == nil && !samples.isEmpty() && original == nil && !disk.IsArchive(f.location) && len(s.relativesOf(f, samples)) > 0 {
		samples, original, err = s.examine(f)
	}
	if err != nil || samples.isEmpty() {
		return err
	}
	if original != nil {
		original = cmp.Or(original.original, original)
	} else if s.isHistory(f) {
		return nil
	}
	st := &stream{
		name: randomName(), path: f.path, family: familyOf(f.location),
		samples: samples, end: samples.End, measured: true, original: original,
		firstModified: f.seen.Modified, firstEnd: samples.End, firstLast: samples.Last,
	}
	if st.skipTo(lines.Position{Offset: samples.Start}); original != nil || s.startsAtEnd(f) {
		st.skipTo(lines.Position{Offset: samples.End, Mark: markOf(f.content)})
	}
	if original == nil && !f.matched {
		s.env.Log.Info("reading a rotated file that was not seen before", "file", f.location, "as", f.path)
	}
	s.attach(st, f)
	s.relate(st)
	return nil
}

func (s *source) startsAtEnd(f *file) bool {
	return s.firstStart && s.settings.StartAt == startAtEnd ||
		s.settings.IgnoreOlder > 0 && s.now.Sub(f.seen.ModifiedAt()) > s.settings.IgnoreOlder
}

// fingerprint samples what f holds now.
func (s *source) fingerprint(f *file) (samples fingerprint, err error) {
	if _, packed := f.content.(*archive); packed != disk.IsArchive(f.location) {
		s.close(f) // it was opened under another name
	}
	if err := s.open(f); err != nil {
		return samples, err
	}
	now, err := s.statOpen(f.handle)
	if s.note(f, now); err != nil || now.Size == 0 || isUnnamedArchive(f) {
		f.checked = now
		return samples, err
	}
	start, found, err := s.textStart(f.content)
	packed, isArchive := f.content.(*archive)
	switch {
	case found && isArchive:
		samples, err = packed.fingerprint(start)
	case found && now.Size > start:
		samples, err = fingerprint{Start: start, End: start}.extended(f.content, now.Size)
	}
	if f.unfinished = err != nil && isArchive; f.unfinished && s.now.Sub(now.ModifiedAt()) < archivePatience {
		return fingerprint{}, nil
	}
	// A corrupt archive is tried again only when it changes, and a file that shrank under us at once.
	if isArchive || err == nil && (!found || !samples.isEmpty()) {
		f.checked = now
	}
	return samples, err
}
