package draft

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/agent/internal/lazy"
	"github.com/millrace/millrace/agent/internal/shown"
)

// Expr is HCL source. Users' text enters one only through Quote.
type Expr string

// embedMark is no UTF-8, and so can't come from the input.
const embedMark = "\xff"

var notInVariable = lazy.Regexp(`[^A-Z0-9]+`)

// Embedded returns a piece of text that Quote turns into an interpolation. It has no space or punctuation,
// so that it stays whole when the text around it is split.
func Embedded(e Expr) string { return embedMark + hex.EncodeToString([]byte(e)) + embedMark }

// HasEmbedded reports whether a text is only known when the pipeline runs.
func HasEmbedded(text string) bool { return strings.Contains(text, embedMark) }

func embeddedIn(piece string) string {
	source, _ := hex.DecodeString(piece) // Embedded wrote it
	return string(source)
}

// readable shows embedded expressions in a remark.
func readable(text string) string {
	pieces := strings.Split(text, embedMark)
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = "${" + embeddedIn(pieces[i]) + "}"
	}
	return strings.Join(pieces, "")
}

// Quote returns a string or template that gives exactly the text. hclwrite's own quoting would put it in form NFC.
func Quote(text string) Expr {
	pieces := strings.Split(text, embedMark)
	if len(pieces) == 3 && pieces[0] == "" && pieces[2] == "" {
		return Expr(embeddedIn(pieces[1]))
	}
	var out strings.Builder
	for i, piece := range pieces {
		if i%2 == 1 {
			out.WriteString("${" + embeddedIn(piece) + "}")
		} else {
			escape(&out, piece, i+1 < len(pieces))
		}
	}
	return Expr(`"` + out.String() + `"`)
}

func escape(out *strings.Builder, text string, beforeInterpolation bool) {
	for i, r := range text {
		switch short := strings.IndexRune("\"\\\n\r\t", r); {
		case short >= 0:
			out.WriteString(`\` + `"\nrt`[short:short+1])
		case r == '$' || r == '%':
			// A run of these before a brace is where HCL's own escape is ambiguous.
			switch after := strings.TrimLeft(text[i:], "$%"); {
			case strings.HasPrefix(text[i+1:], "{"):
				out.WriteString(string(r) + string(r))
			case strings.HasPrefix(after, "{") || after == "" && beforeInterpolation:
				fmt.Fprintf(out, `\u%04x`, r)
			default:
				out.WriteRune(r)
			}
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(out, `\U%08x`, r)
		}
	}
}

// Exprf joins expressions and numbers. A string among the arguments is quoted.
func Exprf(format string, args ...any) Expr {
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = Quote(text)
		}
	}
	return Expr(fmt.Sprintf(format, args...))
}

// List returns a list of expressions.
func List(items []Expr) Expr {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return Expr("[" + strings.Join(texts, ", ") + "]")
}

// Strings returns a list of texts.
func Strings(texts ...string) Expr {
	items := make([]Expr, len(texts))
	for i, text := range texts {
		items[i] = Quote(text)
	}
	return List(items)
}

// Field is one element of an object.
type Field struct {
	Name  string
	Value Expr
}

// Object returns an object, with a line for each field if there are several.
func Object(fields ...Field) Expr {
	if len(fields) == 1 {
		return Expr("{ " + fields[0].String() + " }")
	}
	var out strings.Builder
	for _, f := range fields {
		out.WriteString(f.String() + "\n")
	}
	return Expr("{\n" + out.String() + "}")
}

func (f Field) String() string {
	switch {
	case HasEmbedded(f.Name):
		return fmt.Sprintf("(%s) = %s", Quote(f.Name), f.Value)
	case IsWord(f.Name):
		return fmt.Sprintf("%s = %s", f.Name, f.Value)
	}
	return fmt.Sprintf("%s = %s", Quote(f.Name), f.Value)
}

// IsWord reports whether a name can stand without quotes, as a key or after a dot.
func IsWord(name string) bool {
	keyword := name == "for" || name == "null" || name == "true" || name == "false"
	return !keyword && !HasEmbedded(name) && hclsyntax.ValidIdentifier(name) && shown.Line(name) == name
}

// Duration returns a duration in its largest whole unit.
func Duration(d time.Duration) Expr {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if d%unit.length == 0 && (d > 0 || unit.length == time.Second) {
			return Quote(fmt.Sprint(int64(d/unit.length), unit.name))
		}
	}
	return Quote(fmt.Sprint(d.Milliseconds(), "ms"))
}

// Size returns a size, rounded up to whole KiB, or MiB from 16 MiB on.
func Size(bytes int64) Expr {
	if bytes >= 16<<20 {
		return Quote(fmt.Sprint((bytes-1)>>20+1, "MiB"))
	}
	return Quote(fmt.Sprint((bytes-1)>>10+1, "KiB"))
}

// Secret returns an environment variable in place of a password, and tells the user to set it. The words
// make its name. Equal passwords under one name share it, and others get a number.
func (v Value) Secret(password string, words ...string) Expr {
	if pieces := strings.Split(password, embedMark); len(pieces) == 3 && pieces[0]+pieces[2] == "" {
		return Quote(password)
	}
	d := v.scope.draft
	stem := strings.Trim(notInVariable().ReplaceAllString(strings.ToUpper(readable(strings.Join(words, "_"))), "_"), "_")
	if stem == "" || stem[0] <= '9' {
		stem = "_" + stem
	}
	name := stem
	for n := 2; d.secrets[name] != "" && d.secrets[name] != password; n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	d.secrets[name] = password
	v.Hidden().Warnf("the password is not copied; put it in the environment variable %s", name)
	return Exprf("env(%s)", name)
}
