package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// One reachable function that looks methods up by reflection, as a template does, makes the linker keep
// every exported method. That costs an idle agent nearly 3 MiB of RSS.
func TestUnusedMethodsAreNotLinked(t *testing.T) {
	edges, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -dumpdep", "-o", os.DevNull, ".").CombinedOutput()
	if err != nil || !strings.Contains(string(edges), "-> main.main") {
		t.Fatalf("list what the linker keeps: %v\n%.2000s", err, edges)
	}
	callers := map[string]string{}
	for edge := range strings.Lines(string(edges)) {
		from, to, _ := strings.Cut(strings.TrimSpace(edge), " -> ")
		if _, seen := callers[to]; !seen {
			callers[to] = from
		}
		if strings.Contains(to, "<ReflectMethod>") {
			t.Fatalf("methods are looked up by reflection in\n%s", pathTo(to, callers))
		}
	}
}

func pathTo(symbol string, callers map[string]string) string {
	var path []string
	for ; symbol != "" && len(path) < 30; symbol = callers[symbol] {
		path = append(path, symbol)
	}
	return strings.Join(path, "\n  reached from ")
}
