package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/internal/durable"
)

const (
	journalName    = "unfinished.json"
	journalVersion = 1
)

// journal is the stored form that docs/formats/file-sink.md describes.
type journal struct {
	Version int     `json:"version"`
	Files   []entry `json:"files"`
}

// entry is a file that has its temporary name, or is about to be created.
type entry struct {
	// Folder is the fixed folder, Path the name below it that events gave, and Temporary a name beside that.
	Folder      string      `json:"folder"`
	Path        string      `json:"path"`
	Temporary   string      `json:"temporary"`
	Compression compression `json:"compression"`
	extent
}

// extent is a prefix of a file, and the length and CRC-32 of the text in it.
type extent struct {
	Bytes     int64  `json:"bytes"`
	TextBytes int64  `json:"text_bytes"`
	TextSum   uint32 `json:"text_crc32"`
}

func loadJournal(stateDir string) ([]entry, error) {
	path := filepath.Join(stateDir, journalName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var j journal
	switch err := json.Unmarshal(text, &j); {
	case j.Version > journalVersion:
		return nil, fmt.Errorf("%s has version %d, and needs a newer agent", path, j.Version)
	case err != nil || j.Version != journalVersion:
		return nil, fmt.Errorf("%s is damaged; move it away, and rename the files whose names end in %s by hand", path, temporarySuffix)
	}
	return j.Files, durable.RemoveTemporaries(stateDir)
}

func saveJournal(stateDir string, files []entry) error {
	text, err := json.Marshal(journal{journalVersion, files})
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(stateDir, journalName), text)
}
