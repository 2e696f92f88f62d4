// Package exec is the source that runs a command and reads the lines that it prints.
package exec

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
)

// The values of restart.
const (
	always    = "always"
	onFailure = "on_failure"
	never     = "never"
)

// Type returns the source type "exec".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "exec",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.FileSettings

	Command         []string          `hcl:"command,required"`
	Dir             component.Path    `hcl:"dir"`
	Env             map[string]string `hcl:"env"`
	Restart         string            `hcl:"restart" oneof:"always,on_failure,never"`
	RestartDelay    time.Duration     `hcl:"restart_delay" min:"10ms" max:"24h"`
	MaxRestartDelay time.Duration     `hcl:"max_restart_delay" min:"10ms" max:"24h"`
}

func defaults() *settings {
	return &settings{FileSettings: lines.FileDefaults(), Dir: ".", Restart: always, RestartDelay: time.Second, MaxRestartDelay: time.Minute}
}

// CannotReplay marks the source as a component.Ephemeral.
func (*settings) CannotReplay() {}

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	for name, value := range s.Env {
		if name == "" || strings.Contains(name, "=") || hasNUL(name+value) {
			c.Errorf("env", `%q can't be set: a name is not empty and has no "=", and neither it nor its value has a NUL`, name)
		}
	}
	switch {
	case len(s.Command) == 0 || s.Command[0] == "":
		c.Errorf("command", `name a program and its arguments, such as ["journalctl", "--follow"]`)
	case slices.ContainsFunc(s.Command, hasNUL):
		c.Errorf("command", "an argument can't hold a NUL")
	default:
		s.checkProgram(c)
	}
}

// checkProgram only warns of a missing program, since the file may be checked on another host.
func (s *settings) checkProgram(c component.Checker) {
	switch _, err := exec.LookPath(s.program()); {
	case err == nil:
	case len(s.Command) == 1 && strings.Contains(s.Command[0], " "):
		c.Errorf("command", `there is no program of this name, and no shell splits it; write ["tail", "-F", "app.log"], or ["sh", "-c", "..."]`)
	default:
		c.Warnf("command", "%v", err)
	}
}

// program is a name to look for in PATH, or a path. One that is relative starts at dir.
func (s *settings) program() string {
	name := s.Command[0]
	if !filepath.IsAbs(name) && strings.Index(filepath.ToSlash(name), "/") > 0 {
		return string(s.Dir) + "/" + name
	}
	return name
}

func hasNUL(text string) bool { return strings.Contains(text, "\x00") }
