//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// gb18030Corpus returns the files' contents, and the lines that iconv makes of them.
// Only the last file lacks a final newline: such a line waits for its file to settle, and later files do not.
func gb18030Corpus(t *testing.T) (files, lines []string) {
	t.Helper()
	files = []string{
		joinLines(everyGBKHanzi()),
		strings.Join(asciiLookalikes(), "\r\n") + "\r\n",
		joinLines(mixedLines(3000)),
		"",
		"\r\n\n\xcf\xb5\xcd\xb3\r\n\x81\x5c",
	}
	for _, file := range files {
		decoded := runTool(t, "iconv", "libc-bin", file, "-f", "GB18030", "-t", "UTF-8")
		lines = append(lines, splitLines(strings.ReplaceAll(decoded, "\r\n", "\n"))...)
	}
	return files, lines
}

// everyGBKHanzi returns a line for each lead byte of GBK's rows of Chinese characters.
func everyGBKHanzi() (lines []string) {
	for lead := 0x81; lead <= 0xF7; lead++ {
		if lead > 0xA0 && lead < 0xB0 {
			continue
		}
		var line []byte
		for trail := 0x40; trail <= 0xFE; trail++ {
			if trail != 0x7F {
				line = append(line, byte(lead), byte(trail))
			}
		}
		lines = append(lines, string(line))
	}
	return lines
}

// asciiLookalikes puts characters whose second byte is \ or | beside the true ones, and at a line's end.
func asciiLookalikes() (lines []string) {
	for lead := byte(0x81); lead <= 0xA0; lead++ {
		lines = append(lines, string([]byte{lead, '\\', '\\', lead, '|', '|', 'n', lead, '\\'}))
	}
	return lines
}

// mixedLines are log lines with characters of one, two and four bytes, the same in every run.
func mixedLines(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	between := func(least, most int) byte { return byte(least + random.IntN(most-least+1)) }
	lines := make([]string, count)
	for i := range lines {
		line := fmt.Appendf(nil, "%d\tINFO ", i)
		for range random.IntN(20) {
			line = append(line, between(' ', '~'))
			line = append(line, between(0xB0, 0xD6), between(0xA1, 0xFE))                         // GB2312
			line = append(line, 0xA3, between(0xA1, 0xFE))                                        // full-width forms
			line = append(line, 0x81, between('0', '4'), between(0x81, 0xFE), between('0', '9'))  // other alphabets
			line = append(line, between(0x90, 0xE2), '5', between(0x81, 0xFE), between('0', '9')) // beyond the BMP
		}
		lines[i] = string(line)
	}
	return lines
}
