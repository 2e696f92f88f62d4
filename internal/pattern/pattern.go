// Package pattern is a regular expression as a setting.
package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// Regexp has Go's syntax, and so takes time in proportion to the text.
type Regexp struct{ *regexp.Regexp }

var (
	backtracking = regexp.MustCompile(`\(\?<?[=!]|\\[1-9]`)
	reference    = regexp.MustCompile(`\$(?:\$|\{(\w+)\}|(\w+))`)
)

// UnmarshalText compiles a pattern.
func (p *Regexp) UnmarshalText(text []byte) (err error) {
	if p.Regexp, err = regexp.Compile(string(text)); err != nil && backtracking.Match(text) {
		return fmt.Errorf("%w; there is no look-around and no back-reference, so capture the context in a group", err)
	}
	return err
}

// CheckReplacement refuses a reference to a group that the pattern lacks, which would give empty text.
func (p *Regexp) CheckReplacement(with string) error {
	for _, match := range reference.FindAllStringSubmatch(with, -1) {
		name := cmp.Or(match[1], match[2])
		number, err := strconv.Atoi(name)
		if name != "" && p.SubexpIndex(name) < 0 && (err != nil || number > p.NumSubexp()) {
			return fmt.Errorf("the pattern has no group %q; before a letter, digit or _ write $1 as $${1}, and a dollar sign as $$", name)
		}
	}
	return nil
}

// AppendReplaced appends text with every match replaced, unless there is none. It fails where that
// would be more than maxBytes.
func (p *Regexp) AppendReplaced(dst, text, with []byte, maxBytes int) (_ []byte, replaced bool, _ error) {
	matches := p.FindAllSubmatchIndex(text, -1)
	if matches == nil {
		return dst, false, nil
	}
	grown, copied := dst, 0
	for _, match := range matches {
		grown, copied = p.Expand(append(grown, text[copied:match[0]]...), with, text, match), match[1]
		if len(grown)-len(dst) > maxBytes {
			return dst, false, errors.New("the replacements make the text too long")
		}
	}
	return append(grown, text[copied:]...), true, nil
}
