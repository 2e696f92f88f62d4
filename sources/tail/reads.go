package tail

import "path/filepath"

// ReadsFile goes by the globs alone, and follows no link.
func (s *settings) ReadsFile(path string) bool {
	for part := path; part != filepath.Dir(part); part = filepath.Dir(part) {
		if ignores(s.Ignore, part) {
			return false
		}
	}
	return s.covers(path)
}
