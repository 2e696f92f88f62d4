package flume

import (
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/lazy"
)

const dateLetters = "aAbBcdeDHIjklmMnpsSyYz"

var (
	jodaToken      = lazy.Regexp(`'[^']*'|y+|Y+|M+|d+|E+|H+|h+|m+|s+|S+|a+|Z+|(?s:.)`)
	jodaDirectives = map[string]string{
		"yyyy": "%Y", "YYYY": "%Y", "yy": "%y", "YY": "%y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "dd": "%d",
		"E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A", "H": "%H", "HH": "%H", "h": "%I", "hh": "%I", "m": "%M", "mm": "%M",
		"s": "%S", "ss": "%S", "a": "%p", "aa": "%p", "Z": "%z", "ZZ": "%z", "z": "%Z", "''": "'", "%": "%%",
	}

	// escape matches a run of date escapes with the punctuation between them, or one other escape.
	escape         = lazy.Regexp(`%[` + dateLetters + `](?:[-_.]?%[` + dateLetters + `])*|%[\w%]|%\{[\w.-]+\}|%\[\w+\]`)
	dateDirectives = strings.NewReplacer("%e", "%-d", "%k", "%-H", "%l", "%-I", "%n", "%-m", "%c", "%a %b %-d %H:%M:%S %Y")
)

// strftimeOf translates a pattern of Joda-Time.
func strftimeOf(pattern draft.Value) string {
	if !pattern.Fixed() {
		return ""
	}
	return jodaToken().ReplaceAllStringFunc(pattern.Text, func(token string) string {
		switch first := token[0] | 0x20; {
		case jodaDirectives[token] != "":
			return jodaDirectives[token]
		case token[0] == 'S':
			return "%f"
		case token[0] == '\'':
			return strings.ReplaceAll(strings.Trim(token, "'"), "%", "%%")
		case first >= 'a' && first <= 'z':
			pattern.Problemf("%s has no counterpart in the timestamp interceptor", token)
		}
		return token
	})
}

// expand turns the escapes in a text into expressions over the channel's events.
func (b *buffer) expand(v draft.Value, text string) draft.Expr {
	return draft.Quote(escape().ReplaceAllStringFunc(text, func(found string) string {
		switch name := strings.Trim(found, "%{}[]"); {
		case found == "%%":
			return "%"
		case found[1] == '{':
			if b.read(name); !b.mayHave(name) {
				v.Warnf("no event has the header %s, so it gives empty text", name)
			}
			return draft.Embedded(header(name))
		case strings.EqualFold(found, "%[IP]"):
			return draft.Embedded("hostip()")
		case strings.EqualFold(found, "%[FQDN]"):
			v.Warnf("hostname() gives the host's own name, which may lack its domain")
			fallthrough
		case strings.EqualFold(found, "%[localhost]"):
			return draft.Embedded("hostname()")
		case found[1] == '[':
			v.Problemf("Flume knows no escape %s", found)
		case found == "%t":
			b.readTime(timestampHeader, v)
			return draft.Embedded(eventMillis)
		case strings.ContainsAny(found[1:2], dateLetters):
			b.readTime(timestampHeader, v)
			return draft.Embedded(draft.Exprf("strftime(%s, event.time)", dateDirectives.Replace(found)))
		default:
			v.Notef("as in Flume, %s gives nothing", found)
		}
		return ""
	}))
}

func (b *buffer) readTime(header string, by draft.Value) {
	for _, s := range b.feeders {
		s.readTime(header, by)
	}
}
