package faultrig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// Append adds text to a log, which it creates if need be.
func Append(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// Rotate renames a log, or copies and truncates it, and may compress the generation before. Generations count from 1.
// Nobody may write meanwhile, since a copy would miss that.
func Rotate(random *rand.Rand, path string, generation int) error {
	if generation > 1 && random.IntN(2) == 0 {
		if err := compress(rotatedPath(path, generation-1)); err != nil {
			return err
		}
	}
	rotated := rotatedPath(path, generation)
	if random.IntN(2) == 0 {
		return os.Rename(path, rotated)
	}
	content, err := os.ReadFile(path)
	return errors.Join(err, os.WriteFile(rotated, content, 0o600), os.Truncate(path, 0))
}

// RemoveRotated deletes a generation that Rotate made, compressed or not.
func RemoveRotated(path string, generation int) error {
	rotated := rotatedPath(path, generation)
	if err := os.Remove(rotated); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Remove(rotated + ".gz")
}

func rotatedPath(path string, generation int) string { return fmt.Sprint(path, ".", generation) }

// compress does as gzip does.
func compress(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	return errors.Join(err, os.WriteFile(path+".gz", Packed(content), 0o600), os.Chtimes(path+".gz", time.Time{}, info.ModTime()), os.Remove(path))
}

// Packed returns content as a gzip archive.
func Packed(content []byte) []byte {
	var archive bytes.Buffer
	w := gzip.NewWriter(&archive)
	_, _ = w.Write(content) // a buffer takes everything
	_ = w.Close()
	return archive.Bytes()
}
