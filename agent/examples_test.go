package main

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace/millrace/internal/agenttest"
)

const examplesDir = "../examples"

// TestExamples runs each script examples/testdata/NAME.txtar in a copy of examples/NAME. It has free
// addresses in $ADDR, which is also $MILLRACE_LISTEN, and in $ADDR2 and $ADDR3.
func TestExamples(t *testing.T) {
	params := scriptParams(t, filepath.Join(examplesDir, "testdata"))
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setup(env); err != nil {
			return err
		}
		env.Setenv("MILLRACE_LISTEN", env.Getenv("ADDR"))
		env.Setenv("ADDR2", agenttest.FreeAddr(t))
		env.Setenv("ADDR3", agenttest.FreeAddr(t))
		name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
		if err := os.CopyFS(env.WorkDir, os.DirFS(filepath.Join(examplesDir, name))); err != nil {
			return err
		}
		// These are of a run by hand.
		return errors.Join(os.RemoveAll(filepath.Join(env.WorkDir, "data")), os.RemoveAll(filepath.Join(env.WorkDir, "secrets")))
	}
	testscript.Run(t, params)
}

func TestEveryComponentIsInAnExampleThatIsRun(t *testing.T) {
	missing := defaultSettings()
	scripts, _ := filepath.Glob(filepath.Join(examplesDir, "testdata", "*.txtar"))
	for _, script := range scripts {
		path := filepath.Join(examplesDir, strings.TrimSuffix(filepath.Base(script), ".txtar"), "pipeline.hcl")
		text, err := os.ReadFile(path)
		file, problems := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
		if err != nil || problems.HasErrors() {
			t.Fatal(err, problems)
		}
		if commands, _ := os.ReadFile(script); !strings.Contains(string(commands), "agent run -f pipeline.hcl") {
			t.Errorf("%s does not run its example's pipeline.hcl", script)
		}
		_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
			if block, ok := node.(*hclsyntax.Block); ok && len(block.Labels) > 0 {
				delete(missing, block.Type+"."+block.Labels[0])
			}
			return nil
		})
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		t.Errorf("%s is in no examples/NAME/pipeline.hcl that examples/testdata/NAME.txtar runs", name)
	}
}

func dial(ts *testscript.TestScript, addr string) net.Conn {
	for deadline := time.Now().Add(agenttest.Patience); ; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return conn
		} else if time.Now().After(deadline) {
			ts.Fatalf("%v", err)
		}
	}
}

// send ADDR FILE writes a file to a TCP port, once that is open.
func send(ts *testscript.TestScript, _ bool, args []string) {
	conn := dial(ts, args[0])
	defer conn.Close()
	_, err := io.WriteString(conn, ts.ReadFile(args[1]))
	ts.Check(err)
}

// post ADDR FILE [NAME VALUE]... posts a file with these headers, once the port is open, and prints the answer.
func post(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(dial(ts, args[0]).Close())
	request, err := http.NewRequest(http.MethodPost, "http://"+args[0], strings.NewReader(ts.ReadFile(args[1])))
	ts.Check(err)
	for header := range slices.Chunk(args[2:], 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	ts.Check(err)
	defer response.Body.Close()
	ts.Check(response.Write(ts.Stdout()))
}

// zcat GLOB prints the text of the gzip files that match.
func zcat(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	for _, path := range paths {
		text, err := gzip.NewReader(strings.NewReader(ts.ReadFile(path)))
		ts.Check(err)
		_, err = io.Copy(ts.Stdout(), text)
		ts.Check(err)
	}
}
