package javaregex

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func TestPatternsKeepTheirMeaning(t *testing.T) {
	for _, c := range []struct{ java, matches, not string }{
		{`\p{Alpha}+\P{Digit}`, "ab.", "é1"},
		{`[\p{Upper}_]\p{IsHan}\p{script=greek}\pL`, "_中αé", "a中αé"},
		{`\p{InCJK_Unified_Ideographs}[\u4e00-\u9fa5]\ud83d\ude00`, "中文😀", "あ文😀"},
		{`\0101\x42\cA\e\h\R`, "AB\x01\x1b\u3000\r\n", "AB\x01\x1bx\n"},
		{`\Qa.b\E+\中\ `, "a.bb中 ", "axb中 "},
		{`[a-c[x-z]]`, "y", "]"},
		{`[[:alpha:]]`, ":", "b"},
		{`[[a]-z]`, "-", "b"},
		{`[\w-.]`, "-", "+"},
		{`[]a][^]]`, "]x", "]]"},
		{`[+--][-a][a-]`, ",--", "a--"},
		{`(?iu)é(?-i:a)(?s).\Z`, "Éa\n", "ÉA\n"},
		{`(?<x>a){2,}?}]`, "aa}]", "a}]"},
		{`a|b`, "b", "ab"},
		{`^a|b$`, "a", "ab"},
		{"\uf900", "\uf900", "\u8c48"},
	} {
		pattern, err := Translate(c.java)
		if err != nil {
			t.Errorf("%s: %v", c.java, err)
		} else if whole := regexp.MustCompile(Whole(pattern)); !whole.MatchString(c.matches) || whole.MatchString(c.not) || strings.Contains(whole.String(), "\uf900") {
			t.Errorf("%s became %s, which must match %q and not %q", c.java, whole, c.matches, c.not)
		}
	}
}

func TestWhatGoLacksIsNamed(t *testing.T) {
	for java, want := range map[string]string{
		`(?<=a)b`: "look-behind", `(?<!a)b`: "look-behind", `a(?!b)`: "look-ahead", `(?>a)`: "atomic", `a*+`: "possessive", `a{2}+`: "possessive",
		`(a)\1`: "back-reference", `(?<n>a)\k<n>`: "back-reference", `[a-z&&[^b]]`: "intersection", `[a[^b]]`: "negated", `(?ix)a`: "flag x",
		`(?U)\w`: "flag U", `\G`: `\G`, `\p{javaLowerCase}`: "javaLowerCase", `*.log`: "missing argument", `[a`: "not closed", `a\`: "backslash",
		`{"a"}`: "brace", `(?P<n>a)`: "Java lacks", `a{2000}`: "repeat count",
	} {
		if _, err := Translate(java); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", java, err, want)
		}
	}
}

func TestReplacements(t *testing.T) {
	pattern, _ := Translate(`(a)(?<second>b)`)
	for java, want := range map[string]string{`$2x$1`: "bxa", `$10$0`: "a0ab", `${second}_`: "b_", `\$1\\\n`: `$1\n`, `$3`: "error", `$`: "error", `${x}`: "error", `\`: "error"} {
		got := "error"
		if with, err := Replacement(java, pattern); err == nil {
			got = pattern.ReplaceAllString("ab", with)
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", java, got, want)
		}
	}
}

func TestCommonNamePatternsBecomeGlobs(t *testing.T) {
	for java, want := range map[string]string{
		`^(.)*\.tmp$`: "*.tmp", `app.+`: "app?*", `app.log`: "app?log", `.*(in|out)\.log(\.gz)?`: "*{in,out}.log{,.gz}", `\d{2}\[`: `[0-9][0-9]\[`, `.*.*`: "*",
		`app.*(\.gz)?`: "app*",
	} {
		pattern, _ := Translate(java)
		if got, exact := Glob(pattern); got != want || !exact {
			t.Errorf("%s gave %s, %t; want %s", java, got, exact, want)
		}
	}
}

func TestAGlobMatchesAllThatItsPatternDoesAndIfExactNoMore(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`a b , . .* .+ \. \* \d \d+ [ab] [^a] a? (a|bb) (a,|.*) (ab)* (?i:a) (|b) a{2} ^ $ |`))
	names := rapid.StringOfN(rapid.SampledFrom([]rune("abA1.,*")), 1, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		pattern, err := Translate(strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "pattern"), ""))
		if err != nil {
			t.Fatal(err)
		}
		whole := regexp.MustCompile(Whole(pattern))
		glob, exact := Glob(pattern)
		for _, name := range rapid.SliceOfN(names, 40, 40).Draw(t, "names") {
			got, err := doublestar.Match(glob, name)
			if want := whole.MatchString(name); err != nil || want && !got || exact && got != want {
				t.Fatalf("for %q, %s gives %t and %s (exact: %t) gives %t, %v", name, whole, want, glob, exact, got, err)
			}
		}
	})
}
