package timestamp

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// searchBytes is how far into a text a time may begin.
const searchBytes = 4096

// format is a strftime format. Libraries parse only a text that is a time and nothing else; this finds one
// within a line, tells which parts it lacks, and allocates nothing.
type format struct {
	// steps are the format with its shorthands written out.
	steps []step
	has   parts
}

// step is a directive's letter, or else a literal byte.
type step struct{ directive, literal byte }

type parts struct{ year, month, day, clock, epoch bool }

var shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%R", "%H:%M", "%D", "%m/%d/%y",
	"%:z", "%z", "%h", "%b", "%B", "%b", "%A", "%a", "%e", "%d", "%k", "%H", "%l", "%I", "%L", "%f", "%N", "%f", "%t", " ", "%n", " ",
	"%-m", "%m", "%-d", "%d", "%-H", "%H", "%-I", "%I", "%-M", "%M", "%-S", "%S", "%3N", "%f", "%6N", "%f", "%9N", "%f")

const directives = "YymbdaHIMSfpzZsQ"

func (f *format) UnmarshalText(text []byte) error {
	for rest := shorthands.Replace(string(text)); rest != ""; rest = rest[1:] {
		switch {
		case rest[0] != '%':
			f.steps = append(f.steps, step{literal: rest[0]})
			continue
		case strings.HasPrefix(rest, "%%"):
			f.steps = append(f.steps, step{literal: '%'})
		case len(rest) > 1 && strings.IndexByte(directives, rest[1]) >= 0:
			f.steps = append(f.steps, step{directive: rest[1]})
		default:
			return fmt.Errorf("unknown directive at %q; write a percent sign as %%%%", rest)
		}
		rest = rest[1:]
	}
	f.has = parts{f.uses("Yy"), f.uses("mb"), f.uses("d"), f.uses("HI"), f.uses("sQ")}
	switch has := f.has; {
	case has.epoch && (has.day || has.clock):
		return errors.New("%s and %Q are a whole Unix time, and take no day or hour; %S is the second")
	case has.epoch:
	case f.count("mb") > 1 || f.count("M") > 1:
		return errors.New("the month or the minute is given twice; %m is the month, and %M the minute")
	case !has.day && !has.clock:
		return errors.New(`this gives neither a day nor an hour; write it as strftime does, as "%Y-%m-%d %H:%M:%S.%f"`)
	case has.day != has.month || has.year && !has.day:
		return errors.New("a date needs both a month (%m or %b) and a day (%d); %M is the minute")
	case f.uses("I") && !f.uses("p"):
		return errors.New("%I needs %p for AM or PM; %H is the hour from 0 to 23")
	}
	return nil
}

func (f *format) uses(letters string) bool { return f.count(letters) > 0 }

func (f *format) count(letters string) (steps int) {
	for _, s := range f.steps {
		if s.directive != 0 && strings.IndexByte(letters, s.directive) >= 0 {
			steps++
		}
	}
	return steps
}

// find returns the first time in text. What the format lacks of its date is chosen to put it nearest to near.
func (f *format) find(text []byte, zone *time.Location, near time.Time) (time.Time, bool) {
	for begin := range min(len(text), searchBytes) {
		if begin > 0 && isDigit(text[begin-1]) && isDigit(text[begin]) {
			continue
		}
		s := scanner{rest: text[begin:]}
		if !s.scan(f.steps) {
			continue
		}
		if t, ok := s.stamp.resolve(f.has, zone, near); ok {
			return t, true
		}
	}
	return time.Time{}, false
}

// stamp is what a text says.
type stamp struct {
	year, month, day, hour, minute, second, nanosecond int
	unix                                               int64
	// halfDay is 1 for AM, 2 for PM, or 0.
	halfDay       int
	hasOffset     bool
	offsetSeconds int
}

// lastYear is the last that an event's time can hold. Kafka takes none before 1970.
const lastYear = 2261

func (s *stamp) resolve(has parts, zone *time.Location, near time.Time) (best time.Time, ok bool) {
	if s.halfDay > 0 && s.hour <= 12 {
		s.hour = s.hour%12 + (s.halfDay-1)*12
	}
	if s.hasOffset {
		zone = time.UTC
	}
	consider := func(t time.Time, exists bool) {
		if exists && (!ok || t.Sub(near).Abs() < best.Sub(near).Abs()) {
			best, ok = t, true
		}
	}
	switch {
	case has.epoch:
		consider(time.Unix(s.unix, int64(s.nanosecond)), true)
	case has.year:
		consider(s.on(s.year, time.Month(s.month), s.day, zone))
	case has.day:
		reach := 1
		if s.month == 2 && s.day == 29 {
			reach = 4
		}
		for year := near.Year() - reach; year <= near.Year()+reach; year++ {
			consider(s.on(year, time.Month(s.month), s.day, zone))
		}
	default:
		for days := -1; days <= 1; days++ {
			year, month, day := near.In(zone).AddDate(0, 0, days).Date()
			consider(s.on(year, month, day, zone))
		}
	}
	return best, ok && best.Unix() >= 0 && best.UTC().Year() <= lastYear
}

// on returns the stamp's time of day on a date, and whether there is such a date.
func (s *stamp) on(year int, month time.Month, day int, zone *time.Location) (time.Time, bool) {
	t := time.Date(year, month, day, s.hour, s.minute, s.second, s.nanosecond, zone)
	return t.Add(-time.Duration(s.offsetSeconds) * time.Second), day <= 28 || day <= time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}
