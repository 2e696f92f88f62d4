package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/agent/internal/lazy"
)

// unknown stands for a number that could not be learned.
const unknown = "–"

// tone is a class of the style sheet. A word always goes with its colour.
type tone string

const (
	accent  tone = "accent"
	good    tone = "good"
	quiet   tone = "quiet"
	warning tone = "warning"
	bad     tone = "bad"
)

// badge is a state in a word or two.
type badge struct {
	Tone tone
	Text string
}

func count[N int | int64](n N) string {
	if n < 0 {
		return unknown
	}
	return humanize.Comma(int64(n))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

func size(bytes int64) string {
	if bytes < 0 {
		return unknown
	}
	return humanize.IBytes(uint64(bytes))
}

func byteRate(perSecond float64) string { return size(int64(perSecond)) + "/s" }

// rounded keeps about three digits, and never shows a trickle as nothing.
func rounded(n float64) string {
	switch {
	case n > 0 && n < 0.1:
		return "<0.1"
	case n < 10:
		return humanize.Ftoa(math.Round(n*10) / 10)
	case n < 9999.5:
		return count(int64(math.Round(n)))
	}
	value, prefix := humanize.ComputeSI(n)
	return humanize.FtoaWithDigits(value, 1) + prefix
}

// percent rounds down, so that 100 means all.
func percent(part, whole int64) int {
	if whole <= 0 {
		return 0
	}
	return int(min(100, max(0, 100*float64(part)/float64(whole))))
}

// span gives a duration in its largest unit, and the next unless that is none.
func span(d time.Duration) string {
	units := []struct {
		name   string
		length time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}}
	for len(units) > 1 && d < units[0].length {
		units = units[1:]
	}
	words := fmt.Sprintf("%d %s", max(0, d/units[0].length), units[0].name)
	if rest := d % units[0].length; len(units) > 1 && rest >= units[1].length {
		words += fmt.Sprintf(" %d %s", rest/units[1].length, units[1].name)
	}
	return words
}

func seconds(n float64) string { return span(time.Duration(min(n, 1e9)) * time.Second) }

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func zone(t time.Time) string { return t.Local().Format("UTC-07:00") }

// instant is a time to the millisecond, or none for the zero time.
func instant(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return t.Local().Format("2006-01-02 15:04:05.000")
}

var plainWord = lazy.Regexp(`^[\pL\pN_./:=@+-]+$`)

// shellWord makes a text one argument of a POSIX shell.
func shellWord(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// addKnown sums numbers of which some may be brokerview.Unknown. The sum is that only while all are.
func addKnown(sum, n int64) int64 {
	if n < 0 {
		return sum
	}
	return max(sum, 0) + n
}
