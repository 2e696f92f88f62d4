package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/lazy"
)

// pageRows is the length of a table's page.
const pageRows = 50

var (
	// grouped is a number as the pages show it, from which it may have been copied.
	grouped = lazy.Regexp(`^\d{1,3}(?:,\d{3})+$`)
	// unixTime is in seconds or, as in Kafka's tools and Flume's headers, in milliseconds.
	unixTime = lazy.Regexp(`^\d{10}(?:\d{3})?$`)
	daysAgo  = lazy.Regexp(`^\d{1,4}d$`)
)

// query reads an address's parameters. It keeps the first mistake, which is then shown in place of the page.
type query struct {
	values url.Values
	err    error
}

func parseQuery(raw string) *query {
	values, err := url.ParseQuery(raw)
	q := &query{values: values}
	if err != nil {
		q.refuse("The address is malformed: %v.", err)
	}
	return q
}

func (q *query) refuse(format string, args ...any) {
	q.err = cmp.Or(q.err, badRequest(format, args...))
}

// Get returns a value that a person may have typed.
func (q *query) Get(name string) string { return strings.TrimSpace(q.values.Get(name)) }

// required returns a name exactly as it is given.
func (q *query) required(name string) string {
	if !q.values.Has(name) {
		q.refuse("The address lacks the parameter %q.", name)
	}
	return q.values.Get(name)
}

func (q *query) number(name string, least int64) (n int64, given bool) {
	text := q.Get(name)
	if text == "" {
		return least, false
	}
	if grouped().MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least {
		q.refuse("%q must be a whole number from %d up, in digits alone, and not %q.", name, least, text)
		return least, false
	}
	return n, true
}

// choice returns one of the options, in any letter case. The first is the default.
func (q *query) choice(name string, options ...string) string {
	text := cmp.Or(q.Get(name), options[0])
	at := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, text) })
	if at < 0 {
		q.refuse("%q must be one of %s, and not %q.", name, strings.Join(options, ", "), text)
	}
	return options[max(at, 0)]
}

// moment reads a time, which is in now's zone unless it names one, or a duration before now.
func (q *query) moment(name string, now time.Time) (t time.Time, given bool) {
	text := q.Get(name)
	if text == "" {
		return t, false
	}
	switch count, _ := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 64); { // the patterns check it
	case daysAgo().MatchString(text):
		return now.Add(-time.Duration(count) * 24 * time.Hour), true
	case unixTime().MatchString(text) && len(text) == 10:
		return time.Unix(count, 0), true
	case unixTime().MatchString(text):
		return time.UnixMilli(count), true
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, true
		}
	}
	q.refuse(`%q must be a time such as "2026-01-31 14:05", "2026-01-31T14:05:00+08:00" or, for so long ago, "15m", and not %q.`, name, text)
	return t, false
}

// matches reports whether the filter's text is in a name, in any letter case.
func (q *query) matches(name string) bool {
	filter := q.Get("filter")
	return filter == "" || strings.Contains(strings.ToLower(name), strings.ToLower(filter))
}

// With links to the same page, with some parameters set. An empty value removes one.
func (q *query) With(pairs ...any) string {
	values := maps.Clone(q.values)
	setPairs(values, pairs)
	maps.DeleteFunc(values, func(name string, _ []string) bool { return values.Get(name) == "" && name != "name" })
	return "?" + values.Encode()
}

// link leads to another page. The pairs are its parameters' names and values.
func link(page string, pairs ...any) string {
	values := url.Values{}
	setPairs(values, pairs)
	return page + "?" + values.Encode()
}

func setPairs(values url.Values, pairs []any) {
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
}

// pager places a page's rows, counted from one, among all. Its links are empty at the ends.
type pager struct {
	From, To, Total             int
	First, Previous, Next, Last string
}

// paged returns the rows of the page that a parameter names. A list may shrink while somebody looks at its
// end, so a page past that is the last.
func paged[Row any](q *query, parameter string, rows []Row) ([]Row, pager) {
	asked, _ := q.number(parameter, 1)
	last := max(1, (len(rows)+pageRows-1)/pageRows)
	number := int(min(asked, int64(last)))
	from := (number - 1) * pageRows
	p := pager{From: from + 1, To: min(from+pageRows, len(rows)), Total: len(rows)}
	if number > 1 {
		p.First, p.Previous = q.With(parameter, ""), q.With(parameter, number-1)
	}
	if number < last {
		p.Next, p.Last = q.With(parameter, number+1), q.With(parameter, last)
	}
	return rows[from:p.To], p
}
