package main

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"agent": main}) }

// TestScripts runs the commands as a user would. Each script has a free address in $ADDR.
func TestScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "testdata/script")) }

func scriptParams(t *testing.T, dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Deadline:            time.Now().Add(5 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("ADDR", agenttest.FreeAddr(t))
			env.Setenv("DOWN", agenttest.FreeAddr(t)) // nothing listens there
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.CopyFS(env.WorkDir+"/golden", os.DirFS("testdata/golden"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": expectStatus, "eventually": eventually, "bytes": writeBytes, "flip": flipByte,
			"await": await, "send": send, "post": post, "zcat": zcat, "identity": identity(t),
		},
	}
}

// status N COMMAND... runs a command that must exit with status N.
func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// eventually COMMAND... runs a command until it succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	deadline := time.Now().Add(agenttest.Patience)
	for ts.Exec(args[0], args[1:]...) != nil {
		if time.Now().After(deadline) {
			ts.Fatalf("it never succeeded")
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// bytes FILE TEXT [COUNT TEXT]... writes a file from texts with Go's escapes, repeated.
func writeBytes(ts *testscript.TestScript, _ bool, args []string) {
	var content strings.Builder
	for parts := append([]string{"1"}, args[1:]...); len(parts) > 0; parts = parts[2:] {
		count, err := strconv.Atoi(parts[0])
		ts.Check(err)
		text, err := strconv.Unquote(`"` + strings.ReplaceAll(parts[1], `"`, `\"`) + `"`)
		ts.Check(err)
		content.WriteString(strings.Repeat(text, count))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content.String()), 0o600))
}

// flip FILE TEXT changes a bit where the text first stands in the file.
func flipByte(ts *testscript.TestScript, _ bool, args []string) {
	content := []byte(ts.ReadFile(args[0]))
	content[strings.Index(string(content), args[1])] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o600))
}

// identity FILE WAIT writes a key and a self-signed certificate for 127.0.0.1, which is valid after the wait.
func identity(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		wait, err := time.ParseDuration(args[1])
		ts.Check(err)
		path, _ := componenttest.IdentityOf(t, &x509.Certificate{Subject: pkix.Name{CommonName: args[0]}, NotBefore: time.Now().Add(wait)})
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(ts.ReadFile(string(path))), 0o600))
	}
}
