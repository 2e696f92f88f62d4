package header

import (
	"math"
	"time"
)

// calendar turns stamps into times. It remembers the last minute, which most messages share.
type calendar struct {
	zone *time.Location
	now  time.Time
	year int

	last     wallClock
	lastUnix int64
}

func (c *calendar) setNow(now time.Time) {
	if now.Unix() != c.now.Unix() {
		c.year, c.last = now.In(c.zone).Year(), wallClock{}
	}
	c.now = now
}

func (c *calendar) time(s *stamp) time.Time {
	if s.wallClock != c.last {
		if c.last = s.wallClock; s.year == 0 {
			c.lastUnix = c.inNearestYear(&s.wallClock)
		} else {
			c.lastUnix = c.inYear(&s.wallClock, s.year)
		}
	}
	return time.Unix(c.lastUnix+int64(s.second), int64(s.nanosecond))
}

func (c *calendar) inNearestYear(w *wallClock) (unix int64) {
	reach := 1
	if w.day > monthDays[w.month-1] {
		reach = 4 // to the nearest leap year
	}
	least := int64(math.MaxInt64)
	for year := c.year - reach; year <= c.year+reach; year++ {
		if w.day > daysIn(w.month, year) {
			continue
		}
		at := c.inYear(w, year)
		if distance := max(at-c.now.Unix(), c.now.Unix()-at); distance < least {
			unix, least = at, distance
		}
	}
	return unix
}

func (c *calendar) inYear(w *wallClock, year int) (unix int64) {
	zone := c.zone
	if w.hasOffset {
		zone = time.UTC
	}
	return time.Date(year, time.Month(w.month), w.day, w.hour, w.minute, 0, 0, zone).Unix() - int64(w.offsetSeconds)
}
