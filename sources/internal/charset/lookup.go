package charset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
)

// ErrUnknown means that a name is no charset's.
var ErrUnknown = errors.New("unknown charset")

// own has the charsets that don't come straight from x/text, by their IANA names.
var own = map[string]*Charset{
	"GBK": gb18030, "GB18030": gb18030, "UTF-8": utf8Charset,
	"UTF-16": utf16LE, "UTF-16LE": utf16LE, "UTF-16BE": utf16BE, "UTF-32LE": utf32LE, "UTF-32BE": utf32BE,
	"ISO-2022-JP": iso2022JP, "HZ-GB-2312": hz,
	"IBM037": ebcdic("IBM037", charmap.CodePage037), "IBM1047": ebcdic("IBM1047", charmap.CodePage1047),
	"IBM01140": ebcdic("IBM01140", charmap.CodePage1140),
}

// built keeps one *Charset, and so one table, for each encoding.Encoding.
var built sync.Map

// Lookup returns the charset of a name, in any letter case: as browsers read the name or, failing
// that, as IANA lists it.
func Lookup(name string) (*Charset, error) {
	if c, ok := own[strings.ToUpper(name)]; ok {
		return c, nil
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		if e, err = ianaindex.IANA.Encoding(name); err != nil {
			return nil, fmt.Errorf("%w %q", ErrUnknown, name)
		}
	}
	if e == nil || e == encoding.Replacement {
		return nil, fmt.Errorf("the charset %q is not supported: there is no decoder for it; convert the files to UTF-8 first, as iconv does", name)
	}
	// An encoding that IANA doesn't list has no name there, and is none of our own.
	if canonical, _ := ianaindex.IANA.Name(e); own[canonical] != nil {
		return own[canonical], nil
	}
	shrink := 2
	if _, singleByte := e.(*charmap.Charmap); singleByte {
		shrink = 1
	}
	c, _ := built.LoadOrStore(e, tabled(name, shrink, readWith(e)))
	return c.(*Charset), nil
}

// Names returns the usual name of each charset that Lookup accepts.
func Names() []string {
	names := []string{"GB2312", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR", "US-ASCII"}
	for name := range own {
		names = append(names, name)
	}
	for _, e := range charmap.All {
		if name, err := ianaindex.MIME.Name(e); err == nil && own[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
