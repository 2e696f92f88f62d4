package main

import (
	"bytes"
	"net/http"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace/millrace/internal/agenttest"
)

// await URL PATTERN gets a page until the answer, with its status line, matches. It prints that answer.
func await(ts *testscript.TestScript, _ bool, args []string) {
	client, pattern := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, regexp.MustCompile(args[1])
	for deadline := time.Now().Add(agenttest.Patience); ; time.Sleep(20 * time.Millisecond) {
		var answer bytes.Buffer
		response, err := client.Get(args[0])
		if err == nil {
			answer.WriteString(response.Status + "\n")
			_, err = answer.ReadFrom(response.Body)
			_ = response.Body.Close()
		}
		if err == nil && pattern.Match(answer.Bytes()) {
			_, err = answer.WriteTo(ts.Stdout())
			ts.Check(err)
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("the last answer was %v\n%s", err, &answer)
		}
	}
}
