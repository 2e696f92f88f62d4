package hclconfig

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
)

// conversion turns the value of one attribute into its field's type.
type conversion struct {
	tag    reflect.StructTag
	file   string // where relative paths start
	secret bool
}

// assign sets target, which is addressable and zero, to a known value.
func (c conversion) assign(target reflect.Value, value cty.Value) error {
	if value.IsNull() {
		return errors.New("a value is needed here, not null")
	}
	if scalar, err := c.assignScalar(target.Addr().Interface(), value); scalar {
		return err
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return c.assign(target.Elem(), value)
	case reflect.Slice:
		return c.assignSlice(target, value)
	case reflect.Map:
		err := c.assignMap(target, value)
		if holder, ok := reflect.TypeAssert[optional.PathHolder](target); ok && err == nil {
			return holder.ResolvePaths(func(path string) (string, error) { return Resolve(path, c.file) })
		}
		return err
	case reflect.String:
		if c.secret && value.Type() == cty.Number {
			return errors.New("put it in quotes: as a number, 007 would become 7")
		}
		text, err := c.word(value)
		target.SetString(text)
		return err
	case reflect.Bool:
		return assignPrimitive(target, value, cty.Bool, "true or false")
	default:
		return assignPrimitive(target, value, cty.Number, "a whole number")
	}
}

// assignScalar sets the types that have a spelling of their own, and reports whether target is one.
func (c conversion) assignScalar(target any, value cty.Value) (bool, error) {
	var parse func(string) error
	switch target := target.(type) {
	case *ChannelName:
		if value.Type() != channelType {
			return true, errors.New("name a channel without quotes, as channel.NAME")
		}
		*target = *value.EncapsulatedValue().(*ChannelName)
		return true, nil
	case *component.Path:
		parse = func(text string) error { return c.parsePath(target, text) }
	case *time.Duration:
		parse = func(text string) error { return parseDuration(target, text) }
	case encoding.TextUnmarshaler:
		parse = func(text string) error { return target.UnmarshalText([]byte(text)) }
	default:
		return false, nil
	}
	text, err := c.word(value)
	if err != nil {
		return true, err
	}
	return true, parse(text)
}

func (c conversion) parsePath(target *component.Path, text string) error {
	if text == "" {
		return errors.New("a path can't be empty")
	}
	path, err := Resolve(text, c.file)
	*target = component.Path(path)
	return err
}

func parseDuration(target *time.Duration, text string) (err error) {
	if *target, err = time.ParseDuration(text); err != nil || *target < 0 {
		return fmt.Errorf(`%q is not a duration; write it as "500ms", "2s" or "1h30m", and a week as "168h"`, text)
	}
	return nil
}

func textOf(value cty.Value) (string, error) {
	text, err := convert.Convert(value, cty.String)
	if err != nil || text.IsNull() {
		return "", fmt.Errorf("text is needed here, not %s", describe(value))
	}
	return text.AsString(), nil
}

// word returns a value's text, spelt as in the oneof tag if there is one.
func (c conversion) word(value cty.Value) (string, error) {
	text, err := textOf(value)
	choices, limited := c.tag.Lookup("oneof")
	if err != nil || !limited {
		return text, err
	}
	words := strings.Split(choices, ",")
	if i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) }); i >= 0 {
		return words[i], nil
	}
	return "", fmt.Errorf("unknown value %q%s", text, suggest(text, words))
}

func assignPrimitive(target reflect.Value, value cty.Value, as cty.Type, wanted string) error {
	converted, err := convert.Convert(value, as)
	if err != nil {
		return fmt.Errorf("%s is needed here, not %s", wanted, describe(value))
	}
	return gocty.FromCtyValue(converted, target.Addr().Interface())
}

func (c conversion) assignSlice(target reflect.Value, value cty.Value) error {
	if t := value.Type(); !t.IsTupleType() && !t.IsListType() && !t.IsSetType() {
		return fmt.Errorf("a list is needed here, not %s; put it in [brackets]", describe(value))
	}
	elements := value.AsValueSlice()
	target.Set(reflect.MakeSlice(target.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := c.assign(target.Index(i), element); err != nil {
			return err
		}
	}
	return nil
}

func (c conversion) assignMap(target reflect.Value, value cty.Value) error {
	if t := value.Type(); !t.IsObjectType() && !t.IsMapType() {
		return fmt.Errorf(`a map is needed here, not %s; write { "name" = value }`, describe(value))
	}
	target.Set(reflect.MakeMap(target.Type()))
	for key, element := range value.Elements() {
		converted := reflect.New(target.Type().Elem()).Elem()
		if err := c.assign(converted, element); err != nil {
			return fmt.Errorf("%q: %w", key.AsString(), err)
		}
		target.SetMapIndex(reflect.ValueOf(key.AsString()), converted)
	}
	return nil
}

// checkBounds holds a number, size or duration to the min and max tags.
func (c conversion) checkBounds(target reflect.Value) error {
	target = reflect.Indirect(target)
	bound := func(text string) int64 {
		limit := reflect.New(target.Type()).Elem()
		if err := c.assign(limit, cty.StringVal(text)); err != nil {
			panic(fmt.Sprintf("hclconfig: bad bound in tag %s: %v", c.tag, err))
		}
		return limit.Int()
	}
	if lowest, ok := c.tag.Lookup("min"); ok && target.Int() < bound(lowest) {
		return fmt.Errorf("it must be at least %s", lowest)
	}
	if highest, ok := c.tag.Lookup("max"); ok && target.Int() > bound(highest) {
		return fmt.Errorf("it must be at most %s", highest)
	}
	return nil
}

func describe(value cty.Value) string {
	switch t := value.Type(); {
	case value.IsNull():
		return "null"
	case t == cty.String:
		return "text"
	case t.IsTupleType() || t.IsListType():
		return "a list"
	case t.IsObjectType() || t.IsMapType():
		return "a map"
	default:
		return "a " + t.FriendlyName()
	}
}
