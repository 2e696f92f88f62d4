package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxRedirects = 5
	// answerBytes of an answer are read, so that its connection can be kept, and quotedRunes are shown.
	answerBytes = 64 << 10
	quotedRunes = 200
)

// client makes single requests. Its errors hold no secret.
type client struct {
	http.Client
	url    string
	header http.Header
	// origin is the part of the URL that may be logged.
	origin  string
	secrets *strings.Replacer
}

// refusal is an answer other than 2xx.
type refusal struct {
	status int
	text   string
	// wait is what Retry-After asks for.
	wait time.Duration
	// aboutTLS is what tlsTrouble found in the answer, or nil.
	aboutTLS []byte
}

// tlsTrouble matches the words with which Go, nginx, Apache and Tomcat answer 400 to plain HTTP on a TLS
// port, or to a missing or expired client certificate. No event is to blame for those.
var tlsTrouble = regexp.MustCompile(`HTTP request to an HTTPS server|plain HTTP request was sent to HTTPS port|` +
	`No required SSL certificate was sent|The SSL certificate error|plain HTTP to an SSL-enabled server|host and port requires TLS`)

func (r *refusal) Error() string { return r.text }

func newClient(s *settings, log *slog.Logger) (*client, error) {
	to, err := url.Parse(s.URL)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	transport, err := newTransport(s.TLS, log)
	if err != nil {
		return nil, err
	}
	header := s.header()
	return &client{
		Client: http.Client{Transport: transport, Timeout: s.Timeout, CheckRedirect: checkRedirect},
		url:    s.URL, header: header, origin: to.Scheme + "://" + to.Host, secrets: newRedactor(to, header),
	}, nil
}

// checkRedirect follows only what repeats the POST at the same server. After a 301, 302 or 303 comes a
// GET, whose success would acknowledge events that nobody got; and another server would get the secrets.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	last := earlier[len(earlier)-1].URL
	if next.Method != http.MethodPost || next.URL.Host != last.Host || len(earlier) > maxRedirects ||
		next.URL.Scheme != last.Scheme && next.URL.Scheme != "https" {
		return http.ErrUseLastResponse
	}
	return nil
}

// post may go on reading body after it has returned.
func (c *client) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return c.redact(err)
	}
	request.Header = c.header.Clone()
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := c.Do(request)
	if err != nil {
		return c.redact(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, answerBytes)) // the status is what counts
	if response.StatusCode/100 == 2 {
		return nil
	}
	text := fmt.Sprintf("%s answered %d %s", c.origin, response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode/100 == 3 {
		text += "; only a 307 or 308 to the same host and port is followed, so set url to where it leads"
	} else if answer = bytes.TrimSpace(answer); len(answer) > 0 {
		text += fmt.Sprintf(": %.*q", quotedRunes, c.secrets.Replace(string(answer)))
	}
	return &refusal{response.StatusCode, text, retryAfter(response.Header), tlsTrouble.Find(answer)}
}

func (c *client) redact(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without an answer")
	}
	text := c.secrets.Replace(err.Error())
	if errors.Is(err, context.DeadlineExceeded) { // net/http names the cause only some of the time
		return fmt.Errorf("no answer in time (timeout = %v): %s", c.Timeout, text)
	}
	return errors.New(text)
}

// retryAfter reads seconds or a date. It counts a date from the server's own, whose clock may differ from ours.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return then.Sub(now)
	}
	return time.Until(then)
}
