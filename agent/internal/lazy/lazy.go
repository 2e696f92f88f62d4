// Package lazy puts off work that most runs of the agent never need, so that an idle shipper does not hold its memory.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile at the first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
