package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/millrace/millrace/agent/cli"
	"github.com/millrace/millrace/agent/internal/importer"
)

var mutations = flag.Int("mutations", 150, "how many changed samples to import")

var oddValues = []string{
	"", "true", "false", "0", "-1", "99999999999999999999", "*", ".*", "(", "a b", "a,b", "x # y", "null", "中文", `\u001b[2J`, `"\n}\nbroker {`,
	`$${file(\"x\")}`, "%{if}%Y%", "${env:X}", "${nothing.here}", "$", `\\`, "/", "../x", "memory", "hdfs", "multiplexing", "failover",
}

// mutate drops, repeats, renames and revalues the lines of a sample. It returns the lines with a new key.
func mutate(random *rand.Rand, text string) (lines []string, strange []int) {
	lines = strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\\\n", ""), "\n")
	for range 1 + random.IntN(3) {
		at := random.IntN(len(lines))
		key, _, _ := strings.Cut(lines[at], "=")
		_, value, _ := strings.Cut(lines[random.IntN(len(lines))], "=")
		if strings.Contains(value, password) || random.IntN(3) > 0 {
			value = oddValues[random.IntN(len(oddValues))]
		}
		switch key = strings.TrimSpace(key); random.IntN(5) {
		case 0:
			lines[at] = ""
		case 1:
			lines = append(lines, key+"="+value)
		case 2:
			lines = append(lines, key+`X\n"=`+value)
			strange = append(strange, len(lines))
		default:
			lines[at] = key + "=" + value
		}
	}
	return lines, strange
}

func TestWhateverImportsIsAccountedForAndValid(t *testing.T) {
	all, dir := samples(t), t.TempDir()
	paths, clean := slices.Sorted(maps.Keys(all)), 0
	rounds := *mutations
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		lines, strange := mutate(random, all[paths[random.IntN(len(paths))]])
		text := strings.Join(lines, "\n")
		result, err := importer.Import(strings.NewReader(text), "", cli.Components())
		if err != nil {
			t.Fatalf("seed %d: %v, for\n%s", seed, err, text)
		}
		var report strings.Builder
		result.Report(&report, "file")
		fail := func(why string) { t.Fatalf("seed %d: %s\n%s\n%s\n%s", seed, why, text, result.HCL, &report) }
		if _, problems := hclsyntax.ParseConfig(result.HCL, "", hcl.InitialPos); problems.HasErrors() {
			fail(problems.Error())
		}
		if printed := string(result.HCL) + report.String(); strings.Contains(printed, password) {
			fail("a password is printed")
		} else if strings.ContainsFunc(printed, func(r rune) bool {
			return r != '\n' && r != '\t' && unicode.IsControl(r) || r == unicode.ReplacementChar
		}) {
			fail("a control character is printed")
		}
		if strings.Count(report.String(), ": error: ") < result.Problems() || strings.Count(string(result.HCL), "# NOT IMPORTED: ") != result.Problems() {
			fail("a problem is not both on stderr and in a comment")
		}
		for _, line := range strange {
			if strings.HasPrefix(lines[line-1], "#") || lines[line-1] == "" {
				continue
			}
			if !cites(result, line) && !strings.Contains(string(result.HCL), `X\n\"`) {
				fail(fmt.Sprintf("line %d is dropped in silence", line))
			}
		}
		if result.Problems() == 0 && !strings.Contains(text, "${env:X}") {
			clean++
			mustBeValid(t, dir, result)
		}
	}
	if clean < rounds/10 {
		t.Errorf("only %d of %d imported without a problem", clean, rounds)
	}
}
