package hclconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functionsFor returns the functions that expressions in a file may call.
func functionsFor(file string) map[string]function.Function {
	return map[string]function.Function{
		"env":      envFunction,
		"file":     fileFunction(file),
		"hostname": textFunction(0, func([]string) (string, error) { return os.Hostname() }),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regex_replace": stdlib.RegexReplaceFunc, "replace": stdlib.ReplaceFunc, "split": stdlib.SplitFunc,
		"strlen": stdlib.StrlenFunc, "substr": stdlib.SubstrFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"startswith":  testFunction(strings.HasPrefix),
		"endswith":    testFunction(strings.HasSuffix),
		"strcontains": testFunction(strings.Contains),

		"coalesce": stdlib.CoalesceFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "length": stdlib.LengthFunc,
		"lookup": stdlib.LookupFunc, "max": stdlib.MaxFunc, "merge": stdlib.MergeFunc, "min": stdlib.MinFunc,
		"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc,
		"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc,

		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc,
		"tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	}
}

var envFunction = function.New(&function.Spec{
	Params:   textParameters(1),
	VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true, AllowDynamicType: true},
	Type:     function.StaticReturnType(cty.String),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		name := args[0].AsString()
		value, set := os.LookupEnv(name)
		switch {
		case len(args) > 2:
			return cty.NilVal, errors.New("it takes a name and at most one default")
		case set:
			return cty.StringVal(value), nil
		case len(args) == 2:
			return args[1], nil
		}
		return cty.NilVal, fmt.Errorf(`%s is not set; set it, or give a default: env(%q, "...")`, name, name)
	},
})

func fileFunction(from string) function.Function {
	return textFunction(1, func(args []string) (string, error) {
		path, err := Resolve(args[0], from)
		if err != nil {
			return "", err
		}
		text, err := readText(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, withoutPath(err))
		}
		return strings.TrimPrefix(string(text), "\ufeff"), nil
	})
}

func textFunction(arity int, call func([]string) (string, error)) function.Function {
	return function.New(&function.Spec{
		Params: textParameters(arity),
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.AsString()
			}
			result, err := call(texts)
			return cty.StringVal(result), err
		},
	})
}

func testFunction(test func(text, part string) bool) function.Function {
	return function.New(&function.Spec{
		Params: textParameters(2),
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
		},
	})
}

func textParameters(count int) []function.Parameter {
	return []function.Parameter{{Name: "text", Type: cty.String}, {Name: "part", Type: cty.String}}[:count]
}
