package spooldir

import "path/filepath"

// ReadsFile goes by the names alone, and follows no link.
func (s *settings) ReadsFile(path string) bool {
	names, _ := newFilter(s) // Check reports a bad ignore_regex
	for folder := filepath.Dir(path); folder != string(s.Dir); folder = filepath.Dir(folder) {
		if folder == filepath.Dir(folder) || !names.takesFolder(filepath.Base(folder)) {
			return false
		}
	}
	name := filepath.Base(path)
	return names.takesFile(name) && !names.spares(name)
}
