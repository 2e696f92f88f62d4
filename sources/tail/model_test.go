package tail

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// model is applications that write logs and rotate them, and knows what must come of that.
type model struct {
	*rig
	logs  []*modelLog
	lines map[string]*modelLine
	// saved is how many events had been emitted at the last save of the cursor.
	saved int
}

type modelLog struct {
	name    string
	banner  string
	appends bool // else its writer keeps its offset through a truncation
	offset  int64
	// files are the present one and the rotated ones, newest first.
	files []*modelFile
	rest  string // of a line that is half written
}

type modelFile struct {
	lines  []*modelLine
	packed bool
	// renamed says that the writer may still have it open.
	renamed bool
}

type modelLine struct {
	log    *modelLog
	number int
	// destroyed: its last copy went before it was safe. late: it went to a file that had been rotated.
	destroyed, late, mayRepeat bool
}

func (l *modelLog) fileName(i int) string {
	switch {
	case i == 0:
		return l.name
	case l.files[i].packed:
		return fmt.Sprintf("%s.%d.gz", l.name, i)
	}
	return fmt.Sprintf("%s.%d", l.name, i)
}

func (m *model) newLines(t *rapid.T, l *modelLog, into *modelFile) (text string) {
	padding := strings.Repeat(".", rapid.SampledFrom([]int{0, 0, 300}).Draw(t, "padding"))
	for range rapid.SampledFrom([]int{1, 1, 3, 20}).Draw(t, "lines") {
		line := &modelLine{log: l, number: len(m.lines), late: into != l.files[0]}
		body := fmt.Sprint(line.number, padding, ";")
		m.lines[body], into.lines = line, append(into.lines, line)
		text += body + "\n"
	}
	return text
}

func (m *model) put(l *modelLog, text string) {
	m.writeAt(l.name, 0, l.offset, text)
	l.offset += int64(len(text))
}

func (m *model) write(t *rapid.T, l *modelLog) {
	text := l.rest + m.newLines(t, l, l.files[0])
	cut := len(text) - rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(t, "bytes held back")
	l.rest = text[cut:]
	m.put(l, text[:cut])
}

func (m *model) finishLine(l *modelLog) {
	if l.rest != "" {
		m.put(l, l.rest)
		l.rest = ""
	}
}

// meanwhile lets the agent see a rotation half done.
func (m *model) meanwhile(t *rapid.T) {
	if m.source == nil {
		return
	}
	switch rapid.IntRange(0, 5).Draw(t, "meanwhile") {
	case 1:
		m.look()
	case 2:
		m.step()
	case 3:
		m.catchUp()
	}
}

// shift makes room for a file named .1.
func (m *model) shift(t *rapid.T, l *modelLog) {
	m.finishLine(l)
	for i := len(l.files) - 1; i > 0; i-- {
		from := l.fileName(i)
		m.rename(from, strings.Replace(from, fmt.Sprint(".", i), fmt.Sprint(".", i+1), 1))
		l.files[i].renamed = false
	}
	l.files = slices.Insert(l.files, 0, &modelFile{})
	m.meanwhile(t)
}

func (m *model) begin(t *rapid.T, l *modelLog, keepOffset bool) {
	m.overwrite(l.name, "")
	if !keepOffset {
		l.offset = 0
	}
	if m.meanwhile(t); l.banner != "" {
		// With a line of its own at once: two files of the banner alone can't be told apart.
		m.put(l, l.banner+m.newLines(t, l, l.files[0]))
	}
}

func (m *model) rotateByRename(t *rapid.T, l *modelLog) {
	m.shift(t, l)
	m.rename(l.name, l.fileName(1))
	l.files[1].renamed = true
	m.meanwhile(t)
	m.begin(t, l, false)
}

func (m *model) rotateByCopy(t *rapid.T, l *modelLog) {
	m.shift(t, l)
	content := m.content(l.name)
	m.overwrite(l.fileName(1), content[:len(content)/2])
	m.meanwhile(t)
	m.append(l.fileName(1), content[len(content)/2:])
	if rapid.Bool().Draw(t, "a write falls between copy and truncation") {
		m.put(l, m.newLines(t, l, l.files[0]))
		m.meanwhile(t)
		m.destroy(l.files[0])
	}
	m.meanwhile(t)
	m.begin(t, l, !l.appends)
}

// destroy notes which of a file's lines need not arrive, now that it goes. A crash may yet take those
// that were emitted since the last save, but then they have been seen once.
func (m *model) destroy(f *modelFile) {
	for _, line := range f.lines {
		line.destroyed = true
	}
	f.lines = nil
}

func (m *model) actions(t *rapid.T) map[string]func(*rapid.T) {
	onLog := func(act func(*rapid.T, *modelLog)) func(*rapid.T) {
		return func(t *rapid.T) { act(t, m.logs[rapid.IntRange(0, len(m.logs)-1).Draw(t, "log")]) }
	}
	running := func(act func()) func(*rapid.T) {
		return func(*rapid.T) {
			if m.source == nil {
				m.start()
			}
			act()
		}
	}
	actions := map[string]func(*rapid.T){
		"write": onLog(m.write), "write more": onLog(m.write),
		"rename": onLog(m.rotateByRename), "copytruncate": onLog(m.rotateByCopy),
		"write late": onLog(func(t *rapid.T, l *modelLog) {
			if len(l.files) > 1 && l.files[1].renamed {
				m.append(l.fileName(1), m.newLines(t, l, l.files[1]))
			}
		}),
		"compress": onLog(func(t *rapid.T, l *modelLog) {
			if i := rapid.IntRange(1, 2).Draw(t, "which"); i < len(l.files) && !l.files[i].packed {
				m.compress(l.fileName(i), func() { m.meanwhile(t) })
				l.files[i].packed, l.files[i].renamed = true, false
			}
		}),
		"delete the oldest": onLog(func(_ *rapid.T, l *modelLog) {
			if last := len(l.files) - 1; last > 0 {
				m.remove(l.fileName(last))
				m.destroy(l.files[last])
				l.files = l.files[:last]
			}
		}),
		"truncate or replace": onLog(func(t *rapid.T, l *modelLog) {
			m.finishLine(l)
			m.destroy(l.files[0])
			if rapid.Bool().Draw(t, "replace") {
				m.remove(l.name)
			}
			m.begin(t, l, false)
		}),
		"look":     running(func() { m.look() }),
		"read":     running(func() { m.step() }),
		"catch up": running(func() { m.catchUp() }),
		"wait":     running(func() { m.clock = m.clock.Add(6 * time.Second); m.look() }),
		"stop":     running(func() { m.stop(); m.saved = len(m.bodies()) }),
		"move": running(func() {
			m.stop()
			m.saved = len(m.bodies())
			m.moveToAnotherDisk()
		}),
	}
	if m.ledger != nil || rapid.Bool().Draw(t, "with crashes") {
		actions["save"] = running(func() { must(t, m.cursor.Save(m.records())); m.saved = len(m.bodies()) })
		actions["kill"] = running(func() {
			m.kill()
			for _, body := range m.bodies()[m.saved:] {
				if line := m.lines[body]; line != nil && m.ledger == nil {
					line.mayRepeat = true
				}
			}
		})
	}
	return actions
}

func (m *model) check(t *rapid.T) {
	counts, latest := map[string]int{}, map[*modelLog]int{}
	for _, body := range m.bodies() {
		line := m.lines[body]
		if line == nil {
			// Half a line may come of a file that was destroyed.
			if !strings.HasPrefix(body, "#") && !m.beginsADestroyedLine(body) {
				t.Fatalf("%q was never written", body)
			}
			continue
		}
		if counts[body]++; counts[body] > 1 && !line.mayRepeat {
			t.Fatalf("line %d came again\n%s", line.number, m.out.Log())
		}
		if counts[body] == 1 && !line.late && !line.destroyed && !m.wasWrittenLate(line.log) {
			if line.number < latest[line.log] {
				t.Fatalf("line %d came after line %d", line.number, latest[line.log])
			}
			latest[line.log] = line.number
		}
	}
	for body, line := range m.lines {
		if counts[body] == 0 && !line.destroyed {
			t.Fatalf("line %d never came\n%s", line.number, m.out.Log())
		}
	}
}

func (m *model) beginsADestroyedLine(text string) bool {
	for body, line := range m.lines {
		if line.destroyed && strings.HasPrefix(body, text) {
			return true
		}
	}
	return false
}

// wasWrittenLate reports whether the files' times may disagree with the order of their rotation.
func (m *model) wasWrittenLate(l *modelLog) bool {
	for _, line := range m.lines {
		if line.log == l && line.late {
			return true
		}
	}
	return false
}

// describe shows the source's view, for the log of a failure.
func (m *model) describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d lines written, %d events", len(m.lines), len(m.bodies()))
	for i := 0; m.source != nil && i < len(m.streams); i++ {
		st := m.streams[i]
		fmt.Fprintf(&text, "; %s %d<%d<%d orphan:%t copy:%t",
			filepath.Base(st.former.location), st.samples.Start, st.readTo, st.samples.End, st.file == nil, st.original != nil)
	}
	return text.String()
}

func TestEveryLineThatSurvivesArrivesOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{rig: newRig(t, rapid.SampledFrom([]string{"*.log", "*.log*"}).Draw(t, "glob")), lines: map[string]*modelLine{}}
		m.settings.PartialLineTimeout = time.Hour
		banner := rapid.SampledFrom([]string{"", "", "#\n", strings.Repeat("# the same in every file ......\n", 64)}).Draw(t, "banner")
		if rapid.Bool().Draw(t, "exactly once") {
			m.exactlyOnce()
		}
		m.start()
		must(t, m.cursor.Save(m.records()))
		for _, name := range rapid.SampledFrom([][]string{{"a.log"}, {"a.log", "b.log"}, {"a-20260101.log", "a-20260102.log"}}).Draw(t, "logs") {
			l := &modelLog{name: name, banner: banner, appends: rapid.Bool().Draw(t, "appends"), files: []*modelFile{{}}}
			m.logs = append(m.logs, l)
			m.begin(t, l, false)
		}
		actions := m.actions(t)
		few := rapid.Bool().Draw(t, "few descriptors")
		actions[""] = func(*rapid.T) {
			t.Log(m.describe())
			if m.source != nil && few {
				m.maxOpen = 1
			}
		}
		t.Repeat(actions)
		for _, l := range m.logs {
			m.finishLine(l)
		}
		if m.source == nil {
			m.start()
		}
		m.after(time.Minute)
		m.after(time.Minute)
		t.Log(m.describe())
		m.check(t)
	})
}
