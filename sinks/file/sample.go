package file

import (
	"path/filepath"
	"time"

	"github.com/millrace/millrace/pipelines/event"
)

// SamplePaths returns the first two files of an event that has no headers, with a word in place of each of its texts.
func (s *settings) SamplePaths() []string {
	if s.Path == nil {
		return nil
	}
	b := event.New("")
	defer b.Release()
	b.Append(nil, time.Now(), event.Range{})
	name, err := s.Path.Append(nil, b, 0, func(dst, _ []byte) []byte { return append(dst, "NAME"...) })
	if err != nil {
		return nil
	}
	names := seriesOf(string(name), s.Compression)
	return []string{filepath.Join(s.Path.Dir(), names.name(0)), filepath.Join(s.Path.Dir(), names.name(1))}
}
