package charset

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"testing"
)

// gbCodes yields every well-formed code of two bytes, then every one of four, in order.
func gbCodes() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range 126 * 191 {
			if code := []byte{byte(0x81 + i/191), byte(0x40 + i%191)}; code[1] != 0x7F && !yield(code) {
				return
			}
		}
		code := make([]byte, 4)
		for i := range 126 * 10 * 126 * 10 {
			code[0], code[1], code[2], code[3] = byte(0x81+i/12600), byte('0'+i/1260%10), byte(0x81+i/10%126), byte('0'+i%10)
			if !yield(code) {
				return
			}
		}
	}
}

// onlyWeDecode reports whether code is one of the 18 that the standard of 2022 moved to two bytes.
func onlyWeDecode(code string) bool {
	return len(code) == 4 && ("\x82\x35\x90\x37" <= code && code <= "\x82\x35\x91\x34" ||
		"\x84\x31\x82\x36" <= code && code <= "\x84\x31\x83\x35")
}

func TestEveryGB18030CodeDecodesAsIconvDoes(t *testing.T) {
	// The SHA-256 of what Debian's glibc 2.36 iconv gives for each code by itself, with byte FF for
	// a code that it refuses.
	const want = "a1ea53ff1afa6d85fb2cfdc99d75e30709354e45f42a41fe6313468a715638f8"
	sum := sha256.New()
	refused := []byte{0xFF}
	for code := range gbCodes() {
		if d := decode(gb18030, code, 64); d.BadBytes > 0 || onlyWeDecode(string(code)) {
			sum.Write(refused)
		} else {
			sum.Write(d.Text)
		}
	}
	if got := fmt.Sprintf("%x", sum.Sum(nil)); got != want {
		t.Errorf("the digest of all characters is %s, want %s", got, want)
	}
}
