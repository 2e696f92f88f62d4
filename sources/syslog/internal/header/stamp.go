package header

import "time"

// An event's time is held in nanoseconds of 64 bits, which end in 2262.
const minYear, maxYear = 1900, 2261

var monthDays = [12]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// wallClock is a minute as a clock shows it. Its year is zero if the message gave none.
type wallClock struct {
	year, month, day, hour, minute int
	// offsetSeconds counts only with hasOffset.
	offsetSeconds int
	hasOffset     bool
}

// stamp is a timestamp as it was written.
type stamp struct {
	wallClock
	second, nanosecond int
}

// read reads any timestamp of an RFC 3164 header, and the colon or space after it.
func (s *stamp) read(text []byte, thisYear int) (rest []byte, ok bool) {
	if begins(text, '*') || begins(text, '.') { // Cisco's marks for a clock that is not synchronised
		text = text[1:]
	}
	if rest, ok = s.readISO(text); !ok {
		if rest, ok = s.readBSD(text); !ok {
			return nil, false
		}
	}
	rest = s.readLateYear(s.readZoneName(rest), thisYear)
	if beginsWith(rest, " : ") {
		rest = rest[1:]
	}
	rest = skip(rest, ':')
	return skip(rest, ' '), endsWord(rest)
}

// readISO reads RFC 3339, with a space for the T or without the offset too.
func (s *stamp) readISO(text []byte) (rest []byte, ok bool) {
	*s = stamp{}
	if s.year, rest, ok = numberThen(text, 4, 4, '-'); !ok || s.year == 0 {
		return nil, false
	}
	if s.month, rest, ok = numberThen(rest, 2, 2, '-'); !ok {
		return nil, false
	}
	if s.day, rest, ok = number(rest, 2, 2); !ok || !begins(rest, 'T') && !begins(rest, ' ') {
		return nil, false
	}
	return s.readClock(rest[1:])
}

// readBSD reads "Dec  5 10:00:00", with a year before the month or after the day too.
func (s *stamp) readBSD(text []byte) (rest []byte, ok bool) {
	*s = stamp{}
	s.year, rest, _ = numberThen(text, 4, 4, ' ')
	if len(rest) < 4 || rest[3] != ' ' {
		return nil, false
	}
	if s.month = monthOf(rest); s.month == 0 {
		return nil, false
	}
	if s.day, rest, ok = numberThen(skip(rest[4:], ' '), 1, 2, ' '); !ok {
		return nil, false
	}
	if s.year == 0 {
		s.year, rest, _ = numberThen(rest, 4, 4, ' ')
	}
	return s.readClock(rest)
}

func monthOf(text []byte) int {
	const months = "janfebmaraprmayjunjulaugsepoctnovdec"
	first, second, third := text[0]|0x20, text[1]|0x20, text[2]|0x20
	for i := 0; i < len(months); i += 3 {
		if months[i] == first && months[i+1] == second && months[i+2] == third {
			return i/3 + 1
		}
	}
	return 0
}

// readClock reads the time of day, with any fraction and offset, and checks the whole stamp.
func (s *stamp) readClock(text []byte) (rest []byte, ok bool) {
	if s.hour, rest, ok = numberThen(text, 1, 2, ':'); !ok {
		return nil, false
	}
	if s.minute, rest, ok = numberThen(rest, 2, 2, ':'); !ok {
		return nil, false
	}
	if s.second, rest, ok = number(rest, 2, 2); !ok {
		return nil, false
	}
	return s.readOffset(s.readFraction(rest)), s.isValid()
}

func (s *stamp) readFraction(text []byte) []byte {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return text
	}
	fraction, rest := digits.span(text[1:])
	for i := range 9 {
		if s.nanosecond *= 10; i < len(fraction) {
			s.nanosecond += int(fraction[i] - '0')
		}
	}
	return rest
}

// readOffset reads Z, +08:00 or +0800.
func (s *stamp) readOffset(text []byte) []byte {
	if begins(text, 'Z') {
		s.hasOffset = true
		return text[1:]
	}
	if !begins(text, '+') && !begins(text, '-') {
		return text
	}
	hours, rest, hasColon := numberThen(text[1:], 2, 2, ':')
	width := 4
	if hasColon {
		width = 2
	}
	value, rest, ok := number(rest, width, width)
	hours, minutes := hours+value/100, value%100
	if !ok || hours > 23 || minutes > 59 {
		return text
	}
	if s.hasOffset, s.offsetSeconds = true, hours*3600+minutes*60; text[0] == '-' {
		s.offsetSeconds = -s.offsetSeconds
	}
	return rest
}

// readZoneName passes over a zone as Cisco writes it. Only UTC and GMT have one meaning.
func (s *stamp) readZoneName(text []byte) []byte {
	if !begins(text, ' ') || s.hasOffset {
		return text
	}
	switch name, rest := capitals.span(text[1:]); {
	case string(name) == "UTC" || string(name) == "GMT":
		if s.hasOffset = endsWord(skip(rest, ':')); s.hasOffset {
			return rest
		}
	case len(name) == 3 || len(name) == 4:
		if (name[len(name)-1] == 'T' || string(name) == "MSK") && beginsWith(rest, ": %") {
			return rest
		}
	}
	return text
}

// readLateYear reads a year after the time of day. Only a near one is surely no other number.
func (s *stamp) readLateYear(text []byte, thisYear int) []byte {
	if s.year != 0 || !begins(text, ' ') {
		return text
	}
	year, rest, ok := number(text[1:], 4, 4)
	if !ok || year < thisYear-1 || year > thisYear+1 || !endsWord(skip(rest, ':')) || s.day > daysIn(s.month, year) {
		return text
	}
	s.year = year
	return rest
}

func (s *stamp) isValid() bool {
	return (s.year == 0 || minYear <= s.year && s.year <= maxYear) &&
		1 <= s.month && s.month <= 12 && 1 <= s.day && s.day <= daysIn(s.month, s.year) &&
		s.hour < 24 && s.minute < 60 && s.second <= 60
}

// daysIn takes the year zero for a leap year.
func daysIn(month, year int) int {
	if time.Month(month) == time.February && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return monthDays[month-1]
}
