package cursor

import (
	"fmt"
	"net/url"
	"unicode/utf8"
)

// Path is a path that need not be UTF-8, as JSON must. Other bytes, and "%", are written as %XX.
type Path string

// MarshalText escapes the path.
func (p Path) MarshalText() ([]byte, error) {
	var text []byte
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == '%' || r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, "%%%02X", rest[0])
		} else {
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	return text, nil
}

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}
