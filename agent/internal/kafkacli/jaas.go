package kafkacli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/lazy"
)

// The grammar is that of Java's StreamTokenizer, as Kafka sets it up.
const (
	jaasGap   = `(?:\s|//[^\n]*|/\*(?s:.*?)\*/)*`
	jaasValue = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^\s"';=]+`
)

var (
	jaasHead   = lazy.Regexp(`^` + jaasGap + `(?:[\w.$]+\.)?(\w+)\s+(?i:required|requisite|sufficient|optional)`)
	jaasOption = lazy.Regexp(`^` + jaasGap + `([\w.$-]+)\s*=\s*(` + jaasValue + `)`)
	jaasEnd    = lazy.Regexp(`^` + jaasGap + `;?` + jaasGap + `$`)
	jaasEscape = lazy.Regexp(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// jaasEntry is what a sasl.jaas.config says.
type jaasEntry struct {
	plain              bool // it names PlainLoginModule
	username, password string
}

const jaasForm = `; write it as: org.apache.kafka.common.security.plain.PlainLoginModule required username="…" password="…";` +
	` and end each line but the last with a backslash`

// JAASOptions returns the options of a sasl.jaas.config, and whether its module is PLAIN's rather than SCRAM's.
// It quotes nothing of the text in an error, since a slip can put the password anywhere.
func JAASOptions(text string) (options map[string]string, plain bool, _ error) {
	head := jaasHead().FindStringSubmatch(text)
	if head == nil {
		return nil, false, errors.New(`it does not begin with a login module and "required"` + jaasForm)
	}
	if head[1] != "PlainLoginModule" && head[1] != "ScramLoginModule" {
		return nil, false, errors.New("only PlainLoginModule and ScramLoginModule are supported")
	}
	options, rest := map[string]string{}, text[len(head[0]):]
	for !jaasEnd().MatchString(rest) {
		option := jaasOption().FindStringSubmatch(rest)
		if option == nil {
			return nil, false, errors.New(`it has something that is not name="value", such as an open or a curly quote, or a second module` + jaasForm)
		}
		options[option[1]], rest = unquoteJAAS(option[2]), rest[len(option[0]):]
	}
	return options, head[1] == "PlainLoginModule", nil
}

func parseJAAS(text string) (jaasEntry, error) {
	options, plain, err := JAASOptions(text)
	if err != nil {
		return jaasEntry{}, err
	}
	entry := jaasEntry{plain, options["username"], options["password"]}
	switch {
	case entry.username == "" || entry.password == "":
		return entry, errors.New("it lacks the username or the password" + jaasForm)
	case strings.HasPrefix(entry.username, "“") || strings.HasPrefix(entry.password, "“"):
		return entry, errors.New(`it has curly quotes; use straight ones: "`)
	case strings.EqualFold(options["tokenauth"], "true"):
		return entry, errors.New("delegation tokens are not supported")
	}
	return entry, nil
}

func unquoteJAAS(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape().ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
