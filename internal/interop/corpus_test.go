//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// gbkFiles returns the contents of files in GBK and GB18030. They are built from byte ranges, so
// that no encoder of ours has a say in them.
func gbkFiles() []string {
	// Characters whose second byte is a backslash or a bar in ASCII, also at the end of a line.
	tricky := []string{"\xd5\x5c|\x81\x7c\\n", "C:\\\xb1\x5c\\\xd6\xd0\xce\xc4\x95\x5c", "", "a|b|\x96\x7c", " \t "}
	// These bytes are valid UTF-8 too.
	ambiguous := "\xcf\xb5\xcd\xb3"
	return []string{
		joinLines(logLines(twoByteCharacters())),
		strings.Join(logLines(fourByteCharacters()), "\r\n") + "\r\n",
		"",
		ambiguous + "\n",
		strings.Join(tricky, "\r\n") + "\n" + joinLines(tricky),
		// Long enough that reads end inside characters; the first byte shifts them off even offsets.
		"x" + strings.Repeat("\xd6\xd0\xce\xc4\x94\x39\xfc\x36", 40_000) + "\n",
		"no final newline \xbd\xe1\xca\xf8",
	}
}

// decodedLines is what iconv makes of the files.
func decodedLines(t *testing.T, files []string) (lines []string) {
	t.Helper()
	for _, content := range files {
		lines = append(lines, splitLines(iconv(t, content))...)
	}
	return lines
}

func logLines(characters []string) (lines []string) {
	for message := range slices.Chunk(characters, 17) {
		lines = append(lines, fmt.Sprintf("2026-03-02 08:00:00 INFO [%d] %s", len(lines), strings.Join(message, "")))
	}
	return lines
}

// twoByteCharacters returns every two-byte code but the few that editions of GB18030, and so
// releases of iconv, map differently.
func twoByteCharacters() (characters []string) {
	for code := 0x8140; code <= 0xfefe; code++ {
		second := byte(code)
		disputed := code >= 0xa6d9 && code <= 0xa6f3 || code == 0xa8bc || code >= 0xfe50 && code <= 0xfea0
		if second >= 0x40 && second != 0x7f && second != 0xff && !disputed {
			characters = append(characters, string([]byte{byte(code >> 8), second}))
		}
	}
	return characters
}

func fourByteCharacters() (characters []string) {
	for _, block := range []struct {
		first string
		count int
	}{
		{"\x81\x30\x84\x36", 500},  // Latin
		{"\x81\x32\xe8\x34", 190},  // Tibetan
		{"\x81\x39\xee\x39", 6500}, // CJK extension A
		{"\x82\x37\xcf\x35", 2000}, // Hangul
		{"\x94\x39\xfc\x36", 80},   // emoji
		{"\x95\x32\x82\x36", 9000}, // CJK extension B
	} {
		code := []byte(block.first)
		for range block.count {
			characters = append(characters, string(code))
			advance(code)
		}
	}
	return characters
}

// advance steps to the next four-byte code, whose bytes run 81-FE, 30-39, 81-FE and 30-39.
func advance(code []byte) {
	const lowest, highest = "\x81\x30\x81\x30", "\xfe\x39\xfe\x39"
	i := len(code) - 1
	for ; code[i] == highest[i]; i-- {
		code[i] = lowest[i]
	}
	code[i]++
}
