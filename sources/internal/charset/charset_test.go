package charset

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"pgregory.net/rapid"
)

func mustLookup(t interface{ Fatal(...any) }, name string) *Charset {
	c, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func decode(c *Charset, src []byte, room int) (d Decoded) {
	c.Decode(&d, new([]byte), src, 0, room)
	return d
}

func TestASCIIIsToldFromOtherTextAtEveryPlace(t *testing.T) {
	for length := range 80 {
		src := []byte(strings.Repeat("\x7F", length))
		if !isASCII(src) {
			t.Fatalf("%q is ASCII", src)
		}
		for at := range src {
			if src[at]++; isASCII(src) {
				t.Fatalf("%q is not ASCII", src)
			}
			src[at]--
		}
	}
}

func TestDecodingReplacesAndCountsOnlyBadBytes(t *testing.T) {
	for _, c := range []struct {
		charset, src, want string
		badBytes, firstBad int
	}{
		{"GBK", "\xCF\xB5\xCD\xB3\xD7\xB4\xCC\xAC", "系统状态", 0, 0},
		{"gb2312", "\x94\x39\xFC\x36\x81\x5C\x81\x7C", "😀乗亅", 0, 0},
		{"cp936", "\x80\xAA\xA1\xA3\xA0\x82\x35\x90\x37", "€\uE000\uE5E5\u9FB4", 0, 0},
		{"GBK", "\x84\x31\xA4\x37", "\uFFFD", 0, 0},
		{"GBK", "a\xFFb\xD6", "a\uFFFDb\uFFFD", 2, 1},
		{"GBK", "\xD6\"\xD6:\xD6\xD01", "\uFFFD\"\uFFFD:中1", 2, 0},
		{"GBK", "\x81\x30 x", "\uFFFD0 x", 1, 0},
		{"utf8", "\uFFFD😀", "\uFFFD😀", 0, 0},
		{"UTF-8", "\uFFFD\xFFx", "\uFFFD\uFFFDx", 1, 3},
		{"UTF-16LE", "\xFD\xFF\x3D\xD8\x00\xDE", "\uFFFD😀", 0, 0},
		{"UTF-16BE", "\xD8\x3D\x00a\x00", "\uFFFDa\uFFFD", 3, 0},
		{"UTF-32BE", "\x00\x01\xF6\x00\x00\x11\x00\x00", "😀\uFFFD", 4, 4},
		{"csISO2022JP", "a\x1B$BF|K\\\x1B(I1\x1B$(D0!\x1B(Bb\x1B[0m", "a日本ｱ丂b\x1B[0m", 0, 0},
		{"ISO-2022-JP", "\xFF\x1B$BF|F", "\uFFFD日\uFFFD", 2, 0},
		{"hz-gb-2312", "~~a~{VPND~}b", "~a中文b", 0, 0},
		{"cp037", "\xC8\x89\x5A", "Hi!", 0, 0},
		{"Big5", "\xA4\xA4\x88\x62", "中\u00CA\u0304", 0, 0},
		{"Shift_JIS", "\x95\x5C\xB1", "表ｱ", 0, 0},
		{"EUC-JP", "\x8F\xB0\xA1\x8F\xA1\xA1\xC6\xFC", "丂\uFFFD日", 3, 3},
		{"latin1", "caf\xE9\x80", "café€", 0, 0},
		{"IBM437", "\x82", "é", 0, 0},
	} {
		d := decode(mustLookup(t, c.charset), []byte(c.src), 100)
		if string(d.Text) != c.want || d.Used != len(c.src) || d.BadBytes != c.badBytes || d.FirstBad != c.firstBad {
			t.Errorf("%s %q gave %q, using %d bytes, %d bad from %d; want %q, %d bad from %d",
				c.charset, c.src, d.Text, d.Used, d.BadBytes, d.FirstBad, c.want, c.badBytes, c.firstBad)
		}
	}
}

func TestValidTextDecodesAsXTextDoes(t *testing.T) {
	for _, name := range []string{"Big5", "Shift_JIS", "EUC-JP", "EUC-KR", "KOI8-R", "windows-1252", "x-user-defined"} {
		e, err := htmlindex.Get(name)
		if err != nil {
			t.Fatal(err)
		}
		c, decoder := mustLookup(t, name), e.NewDecoder()
		for code := 0x8000; code <= 0xFFFF; code++ {
			src := []byte{byte(code >> 8), byte(code), '!'}
			want, _ := decoder.Bytes(src)
			d := decode(c, src, 100)
			if bad := strings.Contains(string(want), replacement); bad != (d.BadBytes > 0) || !bad && string(d.Text) != string(want) {
				t.Fatalf("%s % X gave %q, want %q", name, src, d.Text, want)
			}
		}
	}
}

func TestPiecesFitTheirRoomAndJoinToTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := mustLookup(t, rapid.SampledFrom([]string{"GBK", "UTF-8", "UTF-16LE", "UTF-32BE", "EUC-JP", "Big5", "latin1"}).Draw(t, "charset"))
		parts := rapid.SampledFrom([]string{"a", "0123456789abcdef", "\xD6\xD0", "\x81\x30\x81\x30", "中", "\xFF", "\x8F", "\x88\x62", "\x00"})
		src := []byte(strings.Join(rapid.SliceOfN(parts, 0, 40).Draw(t, "parts"), ""))
		room := rapid.IntRange(MaxCharBytes, 40).Draw(t, "room")
		var joined []byte
		for rest := src; len(rest) > 0; {
			d := decode(c, rest, room)
			if len(d.Text) > room || !utf8.Valid(d.Text) || d.Used == 0 || d.Used > c.SourceBytes(room) {
				t.Fatalf("%q gave the piece %q of %d bytes", rest, d.Text, d.Used)
			}
			joined, rest = append(joined, d.Text...), rest[d.Used:]
		}
		if whole := decode(c, src, 1<<20).Text; string(whole) != string(joined) {
			t.Fatalf("the pieces join to %q, want %q", joined, whole)
		}
	})
}

func TestSuggestedNamesAreAccepted(t *testing.T) {
	for _, name := range Names() {
		c := mustLookup(t, name)
		endsALine := func(lf string) bool {
			text, whole := c.LineEnd([]byte(lf), 0)
			return text == 0 && whole == len(lf) && string(decode(c, []byte(lf), 10).Text) == "\n"
		}
		if !slices.ContainsFunc([]string{"\n", "\n\x00", "\x00\n", "\n\x00\x00\x00", "\x00\x00\x00\n", "\x25"}, endsALine) {
			t.Errorf("%s has no LF that ends a line", name)
		}
	}
}

func TestCharsetsWithoutADecoderAreRefusedByName(t *testing.T) {
	for name, why := range map[string]string{
		"ISO-2022-KR": "no decoder", "UTF-7": "no decoder",
	} {
		_, err := Lookup(name)
		if err == nil || errors.Is(err, ErrUnknown) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want a refusal that says %q", name, err, why)
		}
	}
	if _, err := Lookup("GKB"); !errors.Is(err, ErrUnknown) {
		t.Errorf("GKB: got %v, want ErrUnknown", err)
	}
}
