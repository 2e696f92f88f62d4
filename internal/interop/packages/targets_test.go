//go:build interop

package packages

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// This checks the types from source, which takes seconds where compiling a target takes minutes.
func TestEveryTargetTypeChecks(t *testing.T) {
	targets := regexp.MustCompile(`(?m)^TARGETS \?= (.+)$`).FindStringSubmatch(readFile(t, checkout(t)+"/Makefile"))
	if targets == nil {
		t.Fatal("the Makefile has no TARGETS")
	}
	for target := range strings.FieldsSeq(targets[1]) {
		t.Run(target, func(t *testing.T) {
			system, arch, _ := strings.Cut(target, "/")
			loaded, err := packages.Load(&packages.Config{
				Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesSizes,
				Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"),
			}, module+"/agent")
			must(t, err)
			for p := range packages.Postorder(loaded) {
				for _, problem := range p.Errors {
					t.Error(problem)
				}
			}
		})
	}
}
