package multiline

import (
	"os"
	"strings"
	"testing"
)

// checkMarked takes lines that begin with "» " where an event does, and else with two spaces.
func checkMarked(t *testing.T, preset, marked string) {
	t.Helper()
	var s State
	for n, line := range strings.Split(strings.TrimSuffix(marked, "\n"), "\n") {
		text, begins := strings.CutPrefix(line, "» ")
		if !begins {
			text = strings.TrimPrefix(line, "  ")
		}
		next, continues := Presets[preset](s, []byte(text))
		if continues == begins {
			t.Errorf("%s, line %d: continues is %v for %q", preset, n+1, continues, text)
		}
		if resumed, _ := Presets[preset](0, []byte(text)); begins && resumed != next {
			t.Errorf("%s, line %d: the state is %d, but %d after a restart", preset, n+1, next, resumed)
		}
		s = next
	}
}

// The files have what OpenJDK, CPython 3.11 and Go 1.26 printed.
func TestPresetsJoinRealTraces(t *testing.T) {
	for preset := range Presets {
		marked, err := os.ReadFile("testdata/" + preset + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		checkMarked(t, preset, string(marked))
	}
}

func TestPresetsKeepOtherLinesApart(t *testing.T) {
	checkMarked(t, "java", `» ERROR failed
  java.lang.NullPointerException
» plain
  com.shop.Api$BadRequestException: 400
  Query: select 1
  	at a.B.c(B.java:1) ~[app.jar:1.0]
  	... 3 common frames omitted
» java.io.IOException: printed on its own
» Dec 25, 2026 6:21:50 PM Shop main
» com.shop.Main: started
» Error: no class`)
	checkMarked(t, "python", `» ERROR:root:failed
  Traceback (most recent call last):
    File "a.py", line 1, in <module>
  shop.f.<locals>.Refused: at 12:00:00
  a note
» Traceback (most recent call last):
    File "a.py", line 1, in <module>
  KeyboardInterrupt
» INFO:root:next
» ValueError: in a plain line`)
	checkMarked(t, "go", `» exit status 1
» main.main()
» runtime: goroutine stack exceeds 1000000000-byte limit
  fatal error: stack overflow

  runtime stack:
  runtime.throw({0x1, 0x2})
  ...12 frames elided...
» listening (again)
» panic: a
» level=info msg=started`)
}

func TestAMessageClaimsOnlySoManyLines(t *testing.T) {
	checkMarked(t, "go", "» panic: a\n"+strings.Repeat("  more\n", maxMessageLines)+"» other\n» another")
}
