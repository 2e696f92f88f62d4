// Package bytesize reads and writes sizes such as "64MiB".
package bytesize

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Parse reads a number of bytes with an optional unit, decimal (MB) or binary (MiB).
func Parse(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(text)
	// The library drops commas, and would read "1,5GiB" as 15 GiB.
	if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf(`%q is not a size; write it as "512KiB", "64MiB" or "1.5GiB"`, text)
	}
	return int64(bytes), nil
}

// Format rounds bytes for people to read.
func Format(bytes int64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(max(bytes, 0))))
}
