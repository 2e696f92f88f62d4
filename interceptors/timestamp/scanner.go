package timestamp

import (
	"bytes"
	"strings"
)

var (
	months   = strings.Fields("January February March April May June July August September October November December")
	weekdays = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	halfDays = []string{"AM", "PM"}
)

// maxPadding is the most spaces that one in a format stands for.
const maxPadding = 16

// scanner reads a stamp from the start of a text.
type scanner struct {
	rest  []byte
	stamp stamp
}

func (s *scanner) scan(steps []step) bool {
	for _, step := range steps {
		if step.directive == 0 && !s.literal(step.literal) || step.directive != 0 && !s.directive(step.directive) {
			return false
		}
	}
	// A time does not end within a number.
	last := steps[len(steps)-1].directive
	return last == 0 || len(s.rest) == 0 || !isDigit(s.rest[0])
}

func (s *scanner) literal(b byte) bool {
	if b != ' ' {
		return s.take(b)
	}
	spaces := 0
	for spaces < maxPadding && (s.take(' ') || s.take('\t')) {
		spaces++
	}
	return spaces > 0
}

func (s *scanner) take(b byte) bool {
	if len(s.rest) == 0 || s.rest[0] != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) directive(letter byte) bool {
	switch t := &s.stamp; letter {
	case 'Y':
		return s.number(&t.year, 4, 1970, lastYear)
	case 'y':
		ok := s.number(&t.year, 2, 0, 99)
		t.year = 1970 + (t.year+30)%100
		return ok
	case 'm':
		return s.number(&t.month, 2, 1, 12)
	case 'b':
		return s.name(&t.month, months)
	case 'd':
		return s.number(&t.day, 2, 1, 31)
	case 'a':
		return s.name(new(int), weekdays)
	case 'H':
		return s.number(&t.hour, 2, 0, 23)
	case 'I':
		return s.number(&t.hour, 2, 1, 12)
	case 'p':
		return s.name(&t.halfDay, halfDays)
	case 'M':
		return s.number(&t.minute, 2, 0, 59)
	case 'S':
		return s.number(&t.second, 2, 0, 60)
	case 'f':
		return s.fraction()
	case 'z':
		return s.offset()
	case 'Z':
		return s.zoneName()
	case 's':
		return s.epoch(10, 1)
	default:
		return s.epoch(13, 1000)
	}
}

func isDigit(b byte) bool { return b-'0' < 10 }

// digits reads at most so many.
func (s *scanner) digits(most int) (value int64, count int) {
	for ; count < min(most, len(s.rest)) && isDigit(s.rest[count]); count++ {
		value = value*10 + int64(s.rest[count]-'0')
	}
	s.rest = s.rest[count:]
	return value, count
}

func (s *scanner) number(to *int, mostDigits, lowest, highest int) bool {
	value, count := s.digits(mostDigits)
	*to = int(value)
	return count > 0 && *to >= lowest && *to <= highest
}

// name reads one of the names, or its first three letters, in any letter case. They count from 1.
func (s *scanner) name(to *int, names []string) bool {
	for i, name := range names {
		if len(s.rest) == 0 || s.rest[0]|' ' != name[0]|' ' {
			continue
		}
		for _, form := range [...]string{name, name[:min(3, len(name))]} {
			if len(s.rest) >= len(form) && strings.EqualFold(string(s.rest[:len(form)]), form) {
				*to, s.rest = i+1, s.rest[len(form):]
				return true
			}
		}
	}
	return false
}

func (s *scanner) fraction() bool {
	value, count := s.digits(9)
	for range 9 - count {
		value *= 10
	}
	s.stamp.nanosecond = int(value)
	s.digits(9) // finer than a nanosecond
	return count > 0
}

// epoch takes exactly as many digits as the years 2001 to 2261 have, so that other numbers are not taken for a time.
func (s *scanner) epoch(digits int, perSecond int64) bool {
	value, count := s.digits(digits)
	s.stamp.unix, s.stamp.nanosecond = value/perSecond, int(value%perSecond*(1e9/perSecond))
	return count == digits
}

// offset reads Z, +08, +0800 or +08:00.
func (s *scanner) offset() bool {
	s.stamp.hasOffset = true
	sign := 1
	switch {
	case s.take('Z'):
		return true
	case s.take('-'):
		sign = -1
	case !s.take('+'):
		return false
	}
	hours, count := s.digits(2)
	if len(s.rest) > 1 && isDigit(s.rest[1]) {
		s.take(':')
	}
	minutes, _ := s.digits(2)
	s.stamp.offsetSeconds = sign * int(hours*3600+minutes*60)
	return count == 2 && hours < 24 && minutes < 60
}

// zoneName obeys UTC and GMT, with or without an offset. Other names are ambiguous: CST is Chicago's and China's.
func (s *scanner) zoneName() bool {
	const longest = 5
	start := s.rest[:min(longest, len(s.rest))]
	name := start[:len(start)-len(bytes.TrimLeft(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))]
	s.rest = s.rest[len(name):]
	if string(name) != "UTC" && string(name) != "GMT" && string(name) != "Z" {
		return len(name) > 0
	}
	if withOffset := *s; withOffset.offset() {
		*s = withOffset
	}
	s.stamp.hasOffset = true
	return true
}
