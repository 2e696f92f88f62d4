package settings

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// property declares one of Kafka's properties, which sets a field of T.
type property[T any] struct {
	name     string
	standard string // the default
	doc      string
	kind[T]

	// For a broker's property: it may change while the broker runs, so its users must read it from the
	// settings in force each time. All of a topic's may.
	live bool

	// For a topic's property: the broker's properties that give its default. The first set wins.
	synonyms []synonym
}

// synonym is a broker's name for a topic's property, perhaps in a coarser unit.
type synonym struct {
	name   string
	unitMs int64 // 0 for the same unit
}

// kind is a type of value. set checks a value and stores it.
type kind[T any] struct {
	wireType kmsg.ConfigType
	set      func(into *T, value string) error
}

func long[T any](least int64, field func(*T) *int64) kind[T] {
	return number(kmsg.ConfigTypeLong, least, math.MaxInt64, field)
}

func integer[T any](least, most int64, field func(*T) *int64) kind[T] {
	return number(kmsg.ConfigTypeInt, least, most, field)
}

func number[T any](wireType kmsg.ConfigType, least, most int64, field func(*T) *int64) kind[T] {
	return kind[T]{wireType, func(into *T, value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		*field(into) = n
		return nil
	}}
}

func boolean[T any](field func(*T) *bool) kind[T] {
	return kind[T]{kmsg.ConfigTypeBoolean, func(into *T, value string) error {
		*field(into) = strings.EqualFold(value, "true")
		if !*field(into) && !strings.EqualFold(value, "false") {
			return fmt.Errorf("must be %q or %q", "true", "false")
		}
		return nil
	}}
}

// text takes one of choices, or anything if there are none.
func text[T any](field func(*T) *string, choices ...string) kind[T] {
	return kind[T]{kmsg.ConfigTypeString, func(into *T, value string) error {
		if len(choices) > 0 && !slices.Contains(choices, value) {
			return fmt.Errorf(`must be "%s"`, strings.Join(choices, `" or "`))
		}
		*field(into) = value
		return nil
	}}
}

// folders takes paths with commas between them.
func folders[T any](field func(*T) *[]string) kind[T] {
	return kind[T]{kmsg.ConfigTypeList, func(into *T, value string) error {
		var paths []string
		for _, path := range SplitList(value) {
			path = filepath.Clean(path)
			if slices.ContainsFunc(paths, func(other string) bool { return within(path, other) || within(other, path) }) {
				return fmt.Errorf("must name folders of which none is in another, unlike %s", path)
			}
			paths = append(paths, path)
		}
		if *field(into) = paths; len(paths) > maxLogDirs {
			return fmt.Errorf("must name at most %d folders", maxLogDirs)
		}
		return nil
	}}
}

func within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// SplitList returns the items of a list with commas between them.
func SplitList(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ignoring takes the choice that this broker acts on, and with a warning Kafka's others.
func ignoring[T any](reason string, choices ...string) kind[T] {
	oneOf := text(func(*T) *string { return new(string) }, choices...)
	return kind[T]{oneOf.wireType, func(into *T, value string) error {
		if err := oneOf.set(into, value); err != nil || value == choices[0] {
			return err
		}
		return inert{reason: reason}
	}}
}

// convert returns value in the unit of the topic's property. What is no number stays, to be refused there.
func (s synonym) convert(value string) string {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if s.unitMs == 0 || err != nil || n < 0 {
		return value
	}
	if n > math.MaxInt64/s.unitMs {
		return noLimit
	}
	return strconv.FormatInt(n*s.unitMs, 10)
}

func (p property[T]) apply(into *T, name, value string) error {
	err := p.set(into, strings.TrimSpace(value))
	if ignored, ok := errors.AsType[inert](err); ok {
		return inert{name + "=" + value, ignored.reason}
	} else if err != nil {
		return fmt.Errorf("%q is no value for %s, which %w", value, name, err)
	}
	return nil
}

func find[T any](table []property[T], name string) (property[T], bool) {
	i := slices.IndexFunc(table, func(p property[T]) bool { return p.name == name })
	if i < 0 {
		return property[T]{}, false
	}
	return table[i], true
}
