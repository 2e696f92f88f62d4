package flume

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/importer/javaregex"
	"github.com/millrace/millrace/agent/internal/lazy"
)

var (
	shells = []string{"sh", "bash", "dash", "zsh", "ksh"}
	// shellSyntax is what people write in a command for a shell's sake.
	shellSyntax = lazy.Regexp("[|;<>*`\"']|&&|\\$\\(")
	// tailCount is where tail begins: -n 0, -n +1, -c +0, --lines=5, -100, and the same with F or f in them.
	tailCount = lazy.Regexp(`^(?:-[Ffq]*[nc]|--lines=|--bytes=|-)(\+?\d+)[Ff]?$`)
	tailFlags = lazy.Regexp(`^(?:-[Ffq]+|--follow(?:=name|=descriptor)?|--retry|--quiet|--silent)$`)
	// tailOption takes its count as the next word.
	tailOption = lazy.Regexp(`^-[Ffq]*[nc]$`)
)

func exec(s *source) {
	command, shell := s.Require("command"), s.Take("shell")
	s.Omit("charset", "as in Flume, the bytes leave in the charset that they came in")
	s.unbounded = true
	if !shell.IsSet() && !draft.HasEmbedded(command.Text) && shellSyntax().MatchString(command.Text) {
		command.Warnf("as in Flume, no shell runs it, so a pipe, a quote or a * is an argument like any other; if a shell was meant, set shell = /bin/sh -c")
	}
	if s.tailCommand(command, shell) {
		return
	}
	words := strings.Fields(command.Text)
	if shell.IsSet() {
		words = append(strings.Fields(shell.Text), command.Text)
	}
	in := s.open("exec", "")
	in.Set("command", draft.Strings(words...), command)
	if !s.Take("restart").Bool(false) {
		in.Set("restart", draft.Quote("never"))
		s.Omit("restartThrottle", "restart is off")
	} else {
		delay := draft.Duration(s.Take("restartThrottle").Duration(time.Millisecond, 10*time.Second, 10*time.Millisecond, 24*time.Hour))
		in.Set("restart_delay", delay).Set("max_restart_delay", delay)
	}
	s.Omit("logStdErr", "stderr always goes to the agent's log")
}

// tailCommand makes a tail source of a command that only follows files, and reports whether it has.
func (s *source) tailCommand(command, shell draft.Value) bool {
	words, shellWords := strings.Fields(command.Text), strings.Fields(shell.Text)
	plainShell := len(shellWords) == 2 && slices.Contains(shells, path.Base(shellWords[0])) && shellWords[1] == "-c"
	if len(words) < 2 || path.Base(words[0]) != "tail" || slices.Contains(words, "|") || shell.IsSet() && (!plainShell || strings.ContainsAny(command.Text, "|&;<>()$`\\\"'~#{\n")) {
		return false
	}
	files, count, follows := parseTail(words[1:])
	whole := count == "+0" || count == "+1"
	if !follows || len(files) == 0 || strings.HasPrefix(count, "+") && !whole {
		return false
	}
	for i, file := range files {
		if files[i] = pathOf(command, file); !shell.IsSet() {
			files[i] = javaregex.EscapeGlob(file)
		}
	}
	in := s.open("tail", "", fileHeaders...)
	in.Set("paths", draft.Strings(files...), command)
	if whole {
		command.Notef("a tail source follows the files, and reads them from their start only once")
	} else {
		in.Set("start_at", draft.Quote("end"))
		command.Notef("a tail source follows the files from where they end at its first start, and then keeps its place")
	}
	if shell.IsSet() {
		shell.Notef("no command is run")
	}
	s.Omit("restart restartThrottle logStdErr", "no command is run")
	return true
}

// parseTail does not report follows for arguments that it doesn't know.
func parseTail(args []string) (files []string, count string, follows bool) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if tailOption().MatchString(arg) && i+1 < len(args) {
			i++
			arg += args[i]
		}
		if match := tailCount().FindStringSubmatch(arg); match != nil {
			count = match[1]
		} else if !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") {
			files = append(files, arg)
			continue
		} else if !tailFlags().MatchString(arg) {
			return nil, "", false
		}
		follows = follows || strings.ContainsAny(arg, "Ff")
	}
	return files, count, follows
}
