package hclconfig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/millrace/millrace/pipelines/internal/expr"
)

// functionsFor returns the functions that expressions in a file may call.
func functionsFor(file string) map[string]function.Function {
	return map[string]function.Function{
		"env":      envFunction,
		"file":     fileFunction(file),
		"hostip":   textFunction(0, hostIP),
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
		"bytelen":     measureFunction(func(text string) int { return len(text) }),
		"hash":        measureFunction(expr.Hash),
		"try":         tryfunc.TryFunc, "can": tryfunc.CanFunc,

		"coalesce": coalesceFunction, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "length": lengthFunction,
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

// coalesceFunction passes over empty text as it does for an event, which the library's does not.
var coalesceFunction = function.New(&function.Spec{
	Params:   []function.Parameter{anyValue},
	VarParam: &anyValue,
	Type:     function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		for _, arg := range args {
			if !arg.IsNull() && !arg.RawEquals(cty.StringVal("")) {
				return arg, nil
			}
		}
		return args[len(args)-1], nil
	},
})

var anyValue = function.Parameter{Name: "value", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}

var lengthFunction = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType}},
	Type:   function.StaticReturnType(cty.Number),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		switch value := args[0]; {
		case value.Type() == cty.String:
			return cty.NumberIntVal(int64(utf8.RuneCountInString(value.AsString()))), nil
		case value.CanIterateElements():
			return cty.NumberIntVal(int64(value.LengthInt())), nil
		default:
			return cty.NilVal, fmt.Errorf("text, a list or a map is needed here, not %s", describe(value))
		}
	},
})

func measureFunction(measure func(text string) int) function.Function {
	return function.New(&function.Spec{
		Params: textParameters(1),
		Type:   function.StaticReturnType(cty.Number),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.NumberIntVal(int64(measure(args[0].AsString()))), nil
		},
	})
}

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

// hostIP returns the address that the host's name resolves to. Like Java, it prefers IPv4.
func hostIP([]string) (string, error) {
	name, err := os.Hostname()
	if err != nil {
		return "", err
	}
	address, err := net.ResolveIPAddr("ip", name)
	if err != nil {
		return "", fmt.Errorf("the host's name has no address; give it one in /etc/hosts or DNS: %w", err)
	}
	return address.String(), nil
}
