package draft

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

func TestPropertiesAreReadAsJavaDoes(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\nb : 2\rc  3\r\n\td\t=\t4 \t":               `1:"a"="1" 2:"b"="2" 3:"c"="3" 4:"d"="4"`,
		"# no \\\na=1\n  ! no\nb=x # stays":              `2:"a"="1" 4:"b"="x # stays"`,
		"a=x\\\r\n   y\\\n#z\nb=\\\\\nc=end\\":           `1:"a"="xy#z" 4:"b"="\\" 5:"c"="end"`,
		"a=x\\\n\nb=2":                                   `1:"a"="x" 3:"b"="2"`,
		`a\ b\=c = \\.\d\t"q"\u4e2d\ud83d\ude00\\ud83d!`: `1:"a b=c"="\\.d\t\"q\"中😀\\ud83d!"`,
		"a==1\nb\n=2\nc=${b}\nd := 5":                    `1:"a"="=1" 2:"b"="" 3:""="2" 4:"c"="${b}" 5:"d"="= 5"`,
		"a=1\na=2":                                       `2:"a"="2"`,
		"\ufeffa=中\n# \xd6\xd0\nb=\xe9":                  `1:"a"="中" 3:"b"="é"`,
		"\xff\xfea\x00=\x001\x00":                        `1:"a"="1"`,
	} {
		d, err := Read(strings.NewReader(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		var got []string
		for _, e := range d.Entries() {
			got = append(got, fmt.Sprintf("%d:%q=%q", e.Line, e.Key, e.Text))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestAFileThatCannotBeReadIsRefusedUnquoted(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\nb=c:\\users\\hunter2":           `line 2: \u must be followed`,
		"a\x00=\x00":                          "UTF-16",
		strings.Repeat("#", maxFileBytes+1):   "larger than",
		strings.Repeat("a=1\n", maxEntries+1): "more than 10000 settings",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q gave %v, want %s", text, err, want)
		}
	}
}

func TestQuotedTextStaysText(t *testing.T) {
	texts := rapid.StringOf(rapid.SampledFrom([]rune("$%{}~\"\\nu0\n\r\t\x00\x1b\u2028\u202e 中😀")))
	rapid.Check(t, func(t *rapid.T) {
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		for text, want := range map[string]string{before: before, before + Embedded("x") + after: before + "X" + after} {
			source := Quote(text)
			parsed, problems := hclsyntax.ParseExpression([]byte(source), "", hcl.InitialPos)
			if problems.HasErrors() {
				t.Fatalf("%s: %v", source, problems)
			}
			got, problems := parsed.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"x": cty.StringVal("X")}})
			if problems.HasErrors() || got.AsString() != want || strings.ContainsAny(string(source), "\n\r\x1b\u202e") {
				t.Fatalf("%s gave %#v, want %q: %v", source, got, want, problems)
			}
		}
	})
}
