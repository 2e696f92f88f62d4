package kafkacli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/agent/internal/lazy"
)

const maxFileBytes = 1 << 20

// propertyName is the look of Kafka's names. Any other may be a piece of a password or a key, from a line that
// should have been continued.
var propertyName = lazy.Regexp(`^([a-z][a-z0-9]*(\.[a-z][a-z0-9_]*)+|acks|retries|debug|username|password)$`)

// Properties are settings under Kafka's names. The getters take a default, and collect what is
// wrong with the values for Err to report at once.
type Properties struct {
	values   map[string]string
	known    []string // the names that a getter has asked for
	problems []error
}

// ParsePairs splits the name=value arguments of a repeated flag. The last value of a name wins.
func ParsePairs(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, fmt.Errorf("%s takes name=value, not %q", flag, excerpt(pair))
		}
		values[name] = value
	}
	return values, nil
}

// excerpt is the first word of a value, for a message. A stray backslash may have joined a password's line to it.
func excerpt(value string) string {
	value = strings.TrimSpace(value)
	if end := strings.IndexAny(value, "= \t\n"); end >= 0 {
		return value[:end] + "…"
	}
	return value
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is larger than %d bytes", maxFileBytes)}
	}
	return data, err
}

// ReadFile reads a Java properties file. As in Java, ${...} is plain text.
func ReadFile(path string) (map[string]string, error) {
	text, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// The library continues a line neither over CRLF nor at the end of the file.
	text = append(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), '\n')
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.Valid(text) {
		loader.Encoding = properties.ISO_8859_1 // Java's own
	}
	loaded, err := loader.LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return loaded.Map(), nil
}

// NewProperties merges layers of settings, of which later ones win.
func NewProperties(layers ...map[string]string) *Properties {
	p := &Properties{values: map[string]string{}}
	for _, layer := range layers {
		maps.Copy(p.values, layer)
	}
	return p
}

// Set overrides a value.
func (p *Properties) Set(name, value string) { p.values[name] = value }

// Lookup returns a value as it was given, and whether it was.
func (p *Properties) Lookup(name string) (string, bool) {
	p.known = append(p.known, name)
	value, set := p.values[name]
	return value, set
}

// Text returns a value with its spaces, which may be a separator's.
func (p *Properties) Text(name, fallback string) string {
	if value, set := p.Lookup(name); set {
		return value
	}
	return fallback
}

// trimmed returns a value as Kafka's clients take it, or "".
func (p *Properties) trimmed(name string) string { return strings.TrimSpace(p.Text(name, "")) }

// Choice returns one of the choices, in lower case. The first is the default.
func (p *Properties) Choice(name string, choices ...string) string {
	value := p.Text(name, choices[0])
	if choice := strings.ToLower(strings.TrimSpace(value)); slices.Contains(choices, choice) {
		return choice
	}
	p.Rejectf("%s must be one of %s, not %q", name, strings.Join(choices, ", "), excerpt(value))
	return choices[0]
}

// Bool returns a value of true or false.
func (p *Properties) Bool(name string, fallback bool) bool {
	return p.Choice(name, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// Int returns a whole number from least to most.
func (p *Properties) Int(name string, fallback, least, most int) int {
	value := p.Text(name, strconv.Itoa(fallback))
	number, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || number < least || number > most {
		p.Rejectf("%s must be a whole number from %d to %d, not %q", name, least, most, excerpt(value))
		return fallback
	}
	return number
}

// Millis returns a positive time, given in milliseconds.
func (p *Properties) Millis(name string, fallback time.Duration) time.Duration {
	return time.Duration(p.Int(name, int(fallback.Milliseconds()), 1, math.MaxInt32)) * time.Millisecond
}

// Rejectf adds a problem to those that Err reports.
func (p *Properties) Rejectf(format string, args ...any) {
	p.problems = append(p.problems, fmt.Errorf(format, args...))
}

// unknown returns the names that were given and that no getter has asked for, sorted.
func (p *Properties) unknown() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.values)), func(name string) bool {
		return slices.Contains(p.known, name)
	})
}

// Unused lists the unknown names for a warning, but only counts those that may be a secret.
func (p *Properties) Unused() string {
	unknown := p.unknown()
	shown := slices.DeleteFunc(slices.Clone(unknown), func(name string) bool { return !propertyName().MatchString(name) })
	if odd := len(unknown) - len(shown); odd > 0 {
		shown = append(shown, english.Plural(odd, "line", "")+" with no name of Kafka's (is a backslash missing?)")
	}
	return strings.Join(shown, ", ")
}

// RejectUnknown makes a problem of the unknown names. Call it after the getters.
func (p *Properties) RejectUnknown() {
	if unknown := p.unknown(); len(unknown) > 0 {
		p.Rejectf("unknown property %s; the known ones are %s", strings.Join(unknown, ", "), strings.Join(p.known, ", "))
	}
}

// Err returns every problem found so far.
func (p *Properties) Err() error { return errors.Join(p.problems...) }
