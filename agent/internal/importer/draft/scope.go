package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Scope is the keys under a prefix, and the block above which the remarks on them stand.
type Scope struct {
	Block *Block

	draft  *Draft
	prefix string
}

// Sub returns the scope of a longer prefix, with the same block.
func (s *Scope) Sub(prefix string) *Scope {
	return &Scope{draft: s.draft, prefix: s.prefix + prefix, Block: s.Block}
}

// Section is Sub with a new block at the end of the file. Until it has a Head, only its remarks are printed.
// Remarks on keys that are missing go to the line of anchor.
func (s *Scope) Section(prefix string, anchor Value) *Scope {
	sub := s.Sub(prefix)
	sub.Block = s.draft.root.Add("")
	sub.Block.Anchor(anchor).prefix = sub.prefix
	s.draft.scopes = append(s.draft.scopes, sub)
	return sub
}

// Peek returns a key's value without accounting for it. An empty one counts as missing.
func (s *Scope) Peek(key string) Value {
	v := Value{scope: s, key: s.prefix + key}
	if e := s.draft.byKey[v.key]; e != nil && e.Text != "" {
		v.entry, v.Text = e, e.Text
	}
	return v
}

// Take returns the value of the first of the keys that is set, which the caller must translate or remark on.
// The others get a note.
func (s *Scope) Take(keys ...string) Value {
	taken := s.Peek(keys[0])
	for _, key := range keys {
		if v := s.Peek(key); v.IsSet() && !taken.IsSet() {
			taken = v
		} else if v.IsSet() && v.entry != taken.entry {
			v.Notef("line %d takes its place", taken.entry.Line)
		}
	}
	if taken.IsSet() {
		taken.entry.accounted = true
	}
	return taken
}

// Require is Take, with a problem if no key is set.
func (s *Scope) Require(keys ...string) Value {
	v := s.Take(keys...)
	if !v.IsSet() {
		v.Problemf("it must be set")
	}
	return v
}

// Keys returns those in the scope that are set and not accounted for, without its prefix, in the file's order.
func (s *Scope) Keys() []string {
	var keys []string
	for _, e := range s.draft.entries {
		if key, within := strings.CutPrefix(e.Key, s.prefix); within && !e.accounted && e.Text != "" && s.draft.byKey[e.Key] == e {
			keys = append(keys, key)
		}
	}
	return keys
}

// Matching returns the values of those Keys that a list names. A name that ends in * stands for all that begin so.
func (s *Scope) Matching(list string) []Value {
	var values []Value
	names := strings.Fields(list)
	for _, key := range s.Keys() {
		if slices.ContainsFunc(names, func(name string) bool {
			prefix, family := strings.CutSuffix(name, "*")
			return name == key || family && strings.HasPrefix(key, prefix)
		}) {
			values = append(values, s.Peek(key))
		}
	}
	return values
}

// Omit gives a note to each of the Matching keys.
func (s *Scope) Omit(list, why string) {
	for _, v := range s.Matching(list) {
		v.Notef("%s", why)
	}
}

// Refuse gives a problem to each of the Matching keys.
func (s *Scope) Refuse(list, why string) {
	for _, v := range s.Matching(list) {
		v.Problemf("%s", why)
	}
}

// Abandon accounts for the rest of a part that is not translated. Its values are not shown, since
// nothing tells which are secrets.
func (s *Scope) Abandon(why string) {
	for _, v := range s.Matching("*") {
		v.Hidden().Notef("%s", why)
	}
}

// Value is a key's text, which is empty if the key is missing. It may hold Embedded expressions.
type Value struct {
	Text string

	entry  *Entry
	scope  *Scope
	key    string
	hidden bool
}

// IsSet reports whether the file has the key.
func (v Value) IsSet() bool { return v.entry != nil }

// Or returns the text, or a default.
func (v Value) Or(standard string) string { return cmp.Or(v.Text, standard) }

// Hidden returns a value whose text remarks leave out.
func (v Value) Hidden() Value {
	v.hidden = true
	return v
}

// Fixed reports whether the text is known now, and makes a problem of it if not.
func (v Value) Fixed() bool {
	if HasEmbedded(v.Text) {
		v.Problemf("this setting can't come from the environment; write its value out")
	}
	return !HasEmbedded(v.Text)
}

// Bool reads as Java does, for which all but "true" is false.
func (v Value) Bool(standard bool) bool {
	if !v.IsSet() || !v.Fixed() {
		return standard
	}
	if !strings.EqualFold(v.Text, "true") && !strings.EqualFold(v.Text, "false") {
		v.Warnf("Java reads this as false")
	}
	return strings.EqualFold(v.Text, "true")
}

// Int returns a whole number from least to most, or else the default and a problem.
func (v Value) Int(standard, least, most int64) int64 {
	if !v.IsSet() || !v.Fixed() {
		return standard
	}
	number, err := strconv.ParseInt(v.Text, 10, 64)
	if err != nil || number < least || number > most {
		v.Problemf("it must be a whole number from %d to %d", least, most)
		return standard
	}
	return number
}

// Duration returns a count of units, brought within what the attribute for it takes.
func (v Value) Duration(unit, standard, least, most time.Duration) time.Duration {
	count := v.Int(int64(standard/unit), 0, 1<<63-1)
	within := max(least, time.Duration(min(count, int64(most/unit)))*unit)
	if int64(within/unit) != count {
		v.Notef("the nearest that is allowed is %s", Duration(within))
	}
	return within
}

// Choice returns one of the choices, in any letter case. The first is the default.
func (v Value) Choice(choices ...string) string {
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, v.Text) }); i >= 0 {
		return choices[i]
	}
	if v.IsSet() && v.Fixed() {
		v.Problemf("only these have a counterpart: %s", strings.Join(choices, ", "))
	}
	return choices[0]
}

// Notef adds a Note.
func (v Value) Notef(format string, args ...any) { v.remark(Note, fmt.Sprintf(format, args...)) }

// Warnf adds a Warning.
func (v Value) Warnf(format string, args ...any) { v.remark(Warning, fmt.Sprintf(format, args...)) }

// Problemf adds a Problem.
func (v Value) Problemf(format string, args ...any) { v.remark(Problem, fmt.Sprintf(format, args...)) }

func (v Value) remark(level Level, text string) {
	r := Remark{level, v.scope.Block.anchor.line(), shorten(v.key) + " is not set: " + text}
	if v.IsSet() {
		v.entry.accounted = true
		r.Line, r.Text = v.entry.Line, v.entry.quote(!v.hidden)+": "+text
	}
	v.scope.draft.remark(v.scope.Block, r)
}

func (v Value) line() int {
	if v.IsSet() {
		return v.entry.Line
	}
	return 0
}

// Remarkf adds a remark on the scope's block as a whole.
func (s *Scope) Remarkf(level Level, format string, args ...any) {
	s.draft.remark(s.Block, Remark{Level: level, Text: fmt.Sprintf(format, args...)})
}

// Dismiss accounts for all keys of the scope with one note, which names their lines.
func (s *Scope) Dismiss(format string, args ...any) {
	var spans []string
	first, last := 0, 0
	for _, e := range append(slices.Clone(s.draft.entries), &Entry{}) {
		if strings.HasPrefix(e.Key, s.prefix) {
			first, last, e.accounted, e.surprises = cmp.Or(first, e.Line), e.Line, true, nil
		} else if first > 0 {
			spans, first = append(spans, fmt.Sprintf("%d-%d", first, last)), 0
		}
	}
	s.Remarkf(Note, "lines %s: %s", strings.Join(spans, ", "), fmt.Sprintf(format, args...))
}
