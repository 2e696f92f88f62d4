package expr

import (
	"errors"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/pipelines/component"
)

// call compiles a function's call, given as many arguments as its signature allows.
type call func(c *compiler, args []*node, at hcl.Range) *node

type function struct {
	// parameters are named as messages show them. One in [brackets] is optional, and "..." repeats the last.
	parameters string
	compile    call
}

// functions are those that can take values from the event.
var functions = map[string]function{
	"strcontains": {"text, part", textTest(strings.Contains)},
	"startswith":  {"text, prefix", textTest(strings.HasPrefix)},
	"endswith":    {"text, suffix", textTest(strings.HasSuffix)},
	"lower":       {"text", caseChange(unicode.ToLower)},
	"upper":       {"text", caseChange(unicode.ToUpper)},
	"trim":        {"text, characters", textCut(strings.Trim)},
	"trimprefix":  {"text, prefix", textCut(strings.TrimPrefix)},
	"trimsuffix":  {"text, suffix", textCut(strings.TrimSuffix)},
	"trimspace":   {"text", textCut(func(text, _ string) string { return strings.TrimSpace(text) })},
	"chomp":       {"text", textCut(func(text, _ string) string { return strings.TrimRight(text, "\r\n") })},
	"substr":      {"text, offset, length", compileSubstr},
	"replace":     {"text, old, new", compileReplace},
	"split":       {"separator, text", compileSplit},
	"strlen":      {"text", textMeasure(utf8.RuneCountInString)},
	"bytelen":     {"text", textMeasure(func(text string) int { return len(text) })},
	"hash":        {"text", textMeasure(Hash)},

	"matches":       {"pattern, text", compileMatches},
	"regex":         {"pattern, text", compileRegex},
	"regex_replace": {"text, pattern, replacement", compileRegexReplace},

	"length":   {"text or list", compileLength},
	"contains": {"list, value", compileContains},
	"element":  {"list, index", compileElement},
	"join":     {"separator, list", compileJoin},
	"lookup":   {"map, key, default", compileLookup},

	"coalesce": {"value, ...", firstThat(isGiven)},
	"try":      {"value, ...", firstThat(func(_ kind, _ value, err error) bool { return err == nil || errors.Is(err, component.ErrNull) })},
	"can":      {"value", compileCan},
	"tonumber": {"value", conversion(kindNumber)},
	"tostring": {"value", conversion(kindText)},

	"abs":   {"number", numeric(math.Abs)},
	"ceil":  {"number", numeric(math.Ceil)},
	"floor": {"number", numeric(math.Floor)},
	"min":   {"number, ...", extreme(math.Min)},
	"max":   {"number, ...", extreme(math.Max)},

	"strftime":  {"format, time, [zone]", compileStrftime},
	"timefloor": {"time, duration", compileTimeFloor},
	"unixmilli": {"time", compileUnixMilli},

	"now":      {"", compileNow},
	"uuid":     {"", compileUUID},
	"random":   {"count", compileRandom},
	"weighted": {"weights", compileWeighted},
}

// instead says what does the work of functions that people know from elsewhere.
var instead = map[string]string{
	"format":     `write a template, as "logs-${event.headers.app}"`,
	"formatdate": `write strftime("%Y-%m-%d", event.time)`,
	"jsondecode": `intercept "json" makes headers of fields`,
	"regexall":   "matches(pattern, text) tells whether a pattern matches",
	"md5":        "hash(text) gives a number",
}

// Hash is the function hash, whose values never change.
func Hash(text string) int { return int(crc32.ChecksumIEEE(asBytes(text)) & math.MaxInt32) }

// IsFunction reports whether an expression over the event can call the function.
func IsFunction(name string) bool { return functions[name].compile != nil }

func (fn function) takes(count int) bool {
	names := strings.Fields(strings.ReplaceAll(fn.parameters, " or ", ""))
	repeats := strings.Count(fn.parameters, "...")
	return count >= len(names)-repeats-strings.Count(fn.parameters, "[") && (count <= len(names) || repeats > 0)
}

func (c *compiler) compileCall(e *hclsyntax.FunctionCallExpr) *node {
	switch fn, known := functions[e.Name]; {
	case instead[e.Name] != "":
		return c.errorf(e.NameRange, "there is no %s for an event; %s", e.Name, instead[e.Name])
	case !known && slices.Contains(c.scope.Functions(), e.Name):
		return c.errorf(e.NameRange, `%s is worked out once, at the start, so its arguments can't depend on the event`, e.Name)
	case !known:
		return c.unknown(e.NameRange, "function", e.Name, slices.AppendSeq(c.scope.Functions(), maps.Keys(functions)))
	case e.ExpandFinal || !fn.takes(len(e.Args)):
		return c.errorf(e.Range(), "call it as %s(%s)", e.Name, fn.parameters)
	default:
		return fn.compile(c, each(e.Args, c.compile), e.Range())
	}
}

func conversion(to kind) call {
	return func(c *compiler, args []*node, _ hcl.Range) *node { return c.as(to, args[0]) }
}

func numeric(apply func(float64) float64) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		number := c.as(kindNumber, args[0]).eval
		return &node{kind: kindNumber, at: at, eval: func(f *frame) value { return value{number: apply(number(f).number)} }}
	}
}

func extreme(better func(a, b float64) float64) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		numbers := each(args, func(arg *node) evaluator { return c.as(kindNumber, arg).eval })
		return &node{kind: kindNumber, at: at, eval: func(f *frame) value {
			best := numbers[0](f).number
			for _, number := range numbers[1:] {
				best = better(best, number(f).number)
			}
			return value{number: best}
		}}
	}
}

// isGiven passes over null and empty text, but not over a failure.
func isGiven(k kind, v value, err error) bool {
	if err != nil {
		return !errors.Is(err, component.ErrNull)
	}
	return k != kindText || v.text != ""
}

// firstThat gives the first argument that is wanted, or else the last.
func firstThat(wanted func(kind, value, error) bool) call {
	return func(c *compiler, args []*node, at hcl.Range) *node {
		common, options := c.unify(args)
		if common == kindList || common == kindMap {
			return c.errorf(at, "this can't give %s; name one of its elements in each argument", common)
		}
		evals := each(options, evalOf)
		return &node{kind: common, at: at, eval: func(f *frame) value {
			for _, eval := range evals[:len(evals)-1] {
				if v, err := f.attempt(eval); wanted(common, v, err) {
					f.fail(err)
					return v
				}
			}
			return evals[len(evals)-1](f)
		}}
	}
}

func compileCan(c *compiler, args []*node, at hcl.Range) *node {
	eval := args[0].eval
	if eval == nil {
		return c.errorf(args[0].at, "can(...) doesn't take %s; name one of its elements", args[0].kind)
	}
	return &node{kind: kindBool, at: at, eval: func(f *frame) value {
		_, err := f.attempt(eval)
		return boolean(err == nil || errors.Is(err, component.ErrNull))
	}}
}
