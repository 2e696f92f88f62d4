package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/lazy"
	"github.com/millrace/millrace/agent/internal/shown"
)

// Level says where a remark is shown. Each is a comment in the HCL.
type Level int

// The levels of remarks.
const (
	Note    Level = iota // a setting that means nothing here
	Warning              // also on stderr: the job is the same, but there is something to know or do
	Problem              // also fails the import: the job is not the same
)

const maxShownRunes = 100

var (
	secretKey  = lazy.Regexp(`(?i)passw|pwd|secret|token|jaas|credential|\.key$`)
	secretText = lazy.Regexp(`(?i)passw|pwd|secret|token|user_|://[^/ ]*:.*@|-----BEGIN`)
	// settingName is the look of a key. Another may be a piece of a secret, from a line that lacks its backslash.
	settingName = lazy.Regexp(`^[\pL\pN_-]+\.`)
)

// Remark is what the user is told of a line.
type Remark struct {
	Level Level
	Line  int // 0 for none in particular
	Text  string
}

// Draft holds the input's entries and the output's blocks.
type Draft struct {
	entries []*Entry
	byKey   map[string]*Entry // the last of each key
	scopes  []*Scope
	root    *Block
	remarks []Remark
	secrets map[string]string // passwords, by the variables that stand for them
}

// Entries returns those in force, in the file's order.
func (d *Draft) Entries() []*Entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e *Entry) bool { return d.byKey[e.Key] != e })
}

// Lookup returns the entry in force for a key, or nil. It does not account for it.
func (d *Draft) Lookup(key string) *Entry { return d.byKey[key] }

// Root returns the scope of all keys, whose block is the file.
func (d *Draft) Root() *Scope { return &Scope{draft: d, Block: d.root} }

// Remarks returns all so far, by line.
func (d *Draft) Remarks() []Remark { return byLine(d.remarks) }

func byLine(remarks []Remark) []Remark {
	return slices.SortedStableFunc(slices.Values(remarks), func(a, b Remark) int { return a.Line - b.Line })
}

// Close accounts for the keys that no translator has, as problems with this text.
func (d *Draft) Close(unknown string) {
	for _, e := range d.entries {
		v := Value{entry: e, scope: d.scopeOf(e.Key)}
		switch last := d.byKey[e.Key]; {
		case last != e:
			v.Hidden().Notef("line %d sets it again", last.Line)
		case e.accounted:
			for _, surprise := range e.surprises {
				v.Hidden().Warnf("%s", surprise)
			}
		case e.Text == "" && !settingName().MatchString(e.Key):
			v.Warnf("it is no setting; is a # or a backslash missing?")
		case e.Text == "":
			v.Notef("it is empty")
		default:
			v.Hidden().Problemf("%s", unknown)
		}
	}
}

// scopeOf returns the narrowest scope that holds a key.
func (d *Draft) scopeOf(key string) *Scope {
	best := d.Root()
	for _, s := range d.scopes {
		if len(s.prefix) > len(best.prefix) && strings.HasPrefix(key, s.prefix) {
			best = s
		}
	}
	return best
}

func (d *Draft) remark(b *Block, r Remark) {
	if r.Text = shown.Line(readable(r.Text)); !slices.Contains(b.remarks, r) {
		b.remarks, d.remarks = append(b.remarks, r), append(d.remarks, r)
	}
}

// quote names an entry in a remark.
func (e *Entry) quote(withText bool) string {
	switch {
	case !settingName().MatchString(e.Key):
		return "this line"
	case !withText || e.written == "" || secretKey().MatchString(e.Key) || secretText().MatchString(e.written):
		return shorten(e.Key)
	}
	return fmt.Sprintf("%s = %s", shorten(e.Key), shorten(e.written))
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxShownRunes {
		return string(runes[:maxShownRunes]) + "…"
	}
	return text
}
