package charset

import (
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"
)

// gb18030 serves GBK and GB2312 too, which it extends. It follows GB 18030-2022 as glibc's iconv
// does, where x/text lacks the private-use codes and the later changes.
var (
	readGB18030 = amendGB18030(readWith(simplifiedchinese.GB18030))
	gb18030     = tabled("GB18030", 2, readGB18030)
)

// gbRuns maps runs of two-byte codes to runs of characters. A run is a rectangle: in each row from
// the first code's lead byte to the last one's, the trail bytes from the first's to the last's.
var gbRuns = []struct {
	first, last uint16
	begin       rune
}{
	// The three user-defined areas.
	{0xAAA1, 0xAFFE, 0xE000}, {0xF8A1, 0xFEFE, 0xE234}, {0xA140, 0xA7A0, 0xE4C6},
	// Gaps among the symbols, which are private use too.
	{0xA2AB, 0xA2B0, 0xE766}, {0xA2E4, 0xA2E4, 0xE76D}, {0xA2EF, 0xA2F0, 0xE76E}, {0xA2FD, 0xA2FE, 0xE770},
	{0xA4F4, 0xA4FE, 0xE772}, {0xA5F7, 0xA5FE, 0xE77D}, {0xA6B9, 0xA6C0, 0xE785}, {0xA6F6, 0xA6FE, 0xE797},
	{0xA7C2, 0xA7D0, 0xE7A0}, {0xA7F2, 0xA7FE, 0xE7AF}, {0xA896, 0xA8A0, 0xE7BC}, {0xA8C1, 0xA8C4, 0xE7C9},
	{0xA8EA, 0xA8FE, 0xE7CD}, {0xA958, 0xA958, 0xE7E2}, {0xA95B, 0xA95B, 0xE7E3}, {0xA95D, 0xA95F, 0xE7E4},
	{0xA997, 0xA9A3, 0xE7F4}, {0xA9F0, 0xA9FE, 0xE801}, {0xD7FA, 0xD7FE, 0xE810},
	// Characters that Unicode took in after the year 2000.
	{0xA6D9, 0xA6D9, 0xFE10}, {0xA6DA, 0xA6DA, 0xFE12}, {0xA6DB, 0xA6DB, 0xFE11}, {0xA6DC, 0xA6DF, 0xFE13},
	{0xA6EC, 0xA6ED, 0xFE17}, {0xA6F3, 0xA6F3, 0xFE19}, {0xA8BC, 0xA8BC, 0x1E3F}, {0xFE51, 0xFE51, 0x20087},
	{0xFE52, 0xFE52, 0x20089}, {0xFE53, 0xFE53, 0x200CC}, {0xFE59, 0xFE59, 0x9FB4}, {0xFE61, 0xFE61, 0x9FB5},
	{0xFE66, 0xFE67, 0x9FB6}, {0xFE6C, 0xFE6C, 0x215D7}, {0xFE6D, 0xFE6D, 0x9FB8}, {0xFE76, 0xFE76, 0x2298F},
	{0xFE7E, 0xFE7E, 0x9FB9}, {0xFE90, 0xFE90, 0x9FBA}, {0xFE91, 0xFE91, 0x241FE}, {0xFEA0, 0xFEA0, 0x9FBB},
}

func amendGB18030(read charReader) charReader {
	return func(dst, src []byte) (written, used int) {
		if len(src) < 2 || src[0] == 0x80 {
			return read(dst, src)
		}
		// x/text takes the six bytes after '9' for digits of a four-byte code.
		if '9' < src[1] && src[1] < '@' {
			return 0, 1
		}
		if r, size := gbAmendment(src); size > 0 {
			return utf8.EncodeRune(dst, r), size
		}
		return read(dst, src)
	}
}

// gbAmendment returns the character at the start of src if x/text has it wrong, or else size 0.
func gbAmendment(src []byte) (r rune, size int) {
	if src[1] >= '@' {
		return gbRunAmendment(src[0], src[1])
	}
	if len(src) >= 4 {
		switch binary.BigEndian.Uint32(src) {
		case 0x8135F437:
			return 0xE7C7, 4
		case 0x8431A437:
			return utf8.RuneError, 4
		}
	}
	return 0, 0
}

func gbRunAmendment(lead, trail byte) (r rune, size int) {
	const notTrail = 0x7F
	column := func(trail byte) rune {
		if trail > notTrail {
			return rune(trail) - 1
		}
		return rune(trail)
	}
	for _, run := range gbRuns {
		top, left, bottom, right := byte(run.first>>8), byte(run.first), byte(run.last>>8), byte(run.last)
		if top <= lead && lead <= bottom && left <= trail && trail <= right && trail != notTrail {
			width := column(right) - column(left) + 1
			return run.begin + rune(lead-top)*width + column(trail) - column(left), 2
		}
	}
	return 0, 0
}
