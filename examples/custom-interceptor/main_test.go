package main

import (
	"go/build"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"custom": main}) }

func TestItRunsWithTheAgentsCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		return os.CopyFS(env.WorkDir, os.DirFS("."))
	}})
}

func TestAnotherModuleCouldImportAllThatItDoes(t *testing.T) {
	example, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range example.Imports {
		if strings.Contains(path+"/", "/internal/") {
			t.Errorf("it imports %s", path)
		}
	}
}
