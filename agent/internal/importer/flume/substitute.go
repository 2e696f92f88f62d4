package flume

import (
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/lazy"
)

const (
	maxNesting          = 8
	maxSubstitutedBytes = 64 << 10
)

var (
	variable     = lazy.Regexp(`\$?\$\{([^{}]*)\}`)
	variableName = lazy.Regexp(`^[A-Za-z_]\w*$`)
)

// substitute resolves ${...} in an agent's values. Another key gives its text, and the environment an env().
func substitute(d *draft.Draft, prefix string) {
	resolved := map[*draft.Entry]string{}
	for _, e := range d.Entries() {
		if strings.HasPrefix(e.Key, prefix) && strings.Contains(e.Text, "${") {
			// A bare name is a group in a replacement, and the shell's own in a command.
			part, isCommand := strings.CutSuffix(e.Key, ".command")
			keepsBare := strings.HasSuffix(e.Key, ".replaceString") || isCommand && d.Lookup(part+".shell") != nil
			s := substitution{d: d, prefix: prefix, keepsBare: keepsBare, at: d.Root().Peek(e.Key).Hidden(), budget: maxSubstitutedBytes}
			resolved[e] = s.expand(e.Text, 0)
		}
	}
	for e, text := range resolved {
		e.Text = text
	}
}

type substitution struct {
	d         *draft.Draft
	prefix    string
	keepsBare bool
	at        draft.Value
	budget    int
}

func (s *substitution) expand(text string, depth int) string {
	return variable().ReplaceAllStringFunc(text, func(whole string) string {
		if strings.HasPrefix(whole, "$$") {
			return whole[1:]
		}
		name, standard, hasStandard := strings.Cut(whole[2:len(whole)-1], ":-")
		lookup, key, prefixed := strings.Cut(name, ":")
		switch other := s.d.Lookup(name); {
		case other != nil:
			return s.insert(other, depth)
		case prefixed && strings.EqualFold(lookup, "env"):
			name = key
		case prefixed && (lookup == "sys" || lookup == "java" || lookup == "date"):
			s.at.Problemf("${%s:…} has no counterpart; write the value out, or take it from env()", lookup)
			return whole
		case s.keepsBare || !variableName().MatchString(name):
			return whole
		}
		if hasStandard && strings.Contains(strings.ToLower(s.at.Text), "password") {
			s.at.Warnf("a default may be a password, and is not copied; set the environment variable %s", name)
		} else if hasStandard {
			return draft.Embedded(draft.Exprf("env(%s, %s)", name, standard))
		}
		return draft.Embedded(draft.Exprf("env(%s)", name))
	})
}

func (s *substitution) insert(other *draft.Entry, depth int) string {
	if s.budget -= len(other.Text) + 1; depth == maxNesting || s.budget < 0 {
		s.at.Problemf("its ${…} refer to each other more than %d deep, or give more than %d bytes", maxNesting, maxSubstitutedBytes)
		return ""
	}
	if v := s.d.Root().Peek(other.Key); !strings.HasPrefix(other.Key, s.prefix) && v.IsSet() {
		v.Hidden().Notef("its value is written out where it is used")
	}
	return s.expand(other.Text, depth+1)
}
