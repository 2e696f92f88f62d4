package kafkacli

import (
	"fmt"
	"regexp"
	"strings"
)

// Pattern selects topics as Kafka's scripts do: by a regular expression that must match the whole
// name, in which a comma separates alternatives.
type Pattern struct {
	text       string
	expression *regexp.Regexp
}

// ParsePattern compiles a pattern.
func ParsePattern(text string) (Pattern, error) {
	source := strings.Trim(strings.NewReplacer(",", "|", " ", "").Replace(text), `"'`)
	// Checked alone first: "a)(b" would compile once it is wrapped.
	if _, err := regexp.Compile(source); err != nil {
		return Pattern{}, fmt.Errorf("%q is not a topic name or a regular expression: %w", text, err)
	}
	expression, err := regexp.Compile("^(?:" + source + ")$")
	return Pattern{text, expression}, err
}

// Matches reports whether the pattern selects the topic. The zero Pattern selects every topic.
func (p Pattern) Matches(topic string) bool {
	return p.expression == nil || p.expression.MatchString(topic)
}

// String returns the pattern as it was given.
func (p Pattern) String() string { return p.text }
