package http

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/lot"
)

// shrunkTime is how long requests stay small after one was too large.
const shrunkTime = time.Minute

// sink has one request in flight, which keeps the order. What the server has said outlasts a Run.
type sink struct {
	*settings
	env    component.Env
	client *client
	zipper *gzip.Writer

	notBefore   time.Time
	shrunkBytes int
	shrunkUntil time.Time
}

// line is an event as it is sent.
type line struct {
	at   lot.Ref
	text []byte
}

func (s *settings) Open(env component.Env) (component.Sink, error) {
	client, err := newClient(s, env.Log)
	if err != nil {
		return nil, err
	}
	opened := &sink{settings: s, env: env, client: client}
	if s.Compression == "gzip" {
		opened.zipper = gzip.NewWriter(nil)
	}
	return opened, nil
}

func (s *sink) Run(ctx context.Context, in component.Intake) error {
	defer s.client.CloseIdleConnections()
	for ctx.Err() == nil {
		first, err := in.Take(ctx)
		if err != nil {
			return lot.UnlessStopped(ctx, err)
		}
		if l := lot.Gather(ctx, in, first, int(s.BatchSize), s.Linger); s.sendLot(ctx, l) {
			l.Finish(ctx, s.env)
		} else {
			l.Return()
		}
	}
	return nil
}

// sendLot reports false if ctx ended first. It formats one request at a time, since headers that a batch
// shares are repeated on each line.
func (s *sink) sendLot(ctx context.Context, l *lot.Lot) bool {
	var lines []line
	var text []byte
	for n, d := range l.Deliveries {
		for i := range d.Batch().Len() {
			begin := len(text)
			if text = s.Append(text, d.Batch(), i); !s.SingleEvent {
				text = append(text, '\n')
			}
			if (s.SingleEvent || len(text) > s.maxRequestBytes()) && len(lines) > 0 {
				if !s.send(ctx, l, lines) {
					return false
				}
				lines, text, begin = lines[:0], append(text[:0], text[begin:]...), 0
			}
			lines = append(lines, line{lot.Ref{Delivery: n, Event: i}, text[begin:]})
		}
	}
	return len(lines) == 0 || s.send(ctx, l, lines)
}

func (s *sink) maxRequestBytes() int {
	if s.shrunkBytes > 0 && time.Now().Before(s.shrunkUntil) {
		return s.shrunkBytes
	}
	return int(s.BatchSize)
}

// send halves lines that are refused for good, until the event that is to blame is alone.
func (s *sink) send(ctx context.Context, l *lot.Lot, lines []line) bool {
	body, plainBytes := s.encode(lines)
	final, err := s.postUntilFinal(ctx, body, lines)
	switch {
	case err != nil || final == nil:
		return err == nil
	case len(lines) == 1:
		l.Reject(lines[0].at, final.text)
		return true
	case final.status == http.StatusRequestEntityTooLarge:
		s.shrunkBytes, s.shrunkUntil = plainBytes/2, time.Now().Add(shrunkTime)
	}
	s.env.Status.Count("split_batches", 1)
	return s.send(ctx, l, lines[:len(lines)/2]) && s.send(ctx, l, lines[len(lines)/2:])
}

// encode returns a body that nothing else holds.
func (s *sink) encode(lines []line) (body []byte, plainBytes int) {
	for _, l := range lines {
		plainBytes += len(l.text)
	}
	body = make([]byte, 0, plainBytes)
	for _, l := range lines {
		body = append(body, l.text...)
	}
	if s.zipper == nil {
		return body, plainBytes
	}
	var zipped bytes.Buffer
	s.zipper.Reset(&zipped)
	_, _ = s.zipper.Write(body) // a Buffer takes all
	_ = s.zipper.Close()
	return zipped.Bytes(), plainBytes
}

// blames reports whether a refusal is owed to one of the lines. Words about TLS may be the echo of one.
func (s *sink) blames(no *refusal, lines []line) bool {
	return slices.Contains(s.DeadLetterStatuses, no.status) &&
		(no.aboutTLS == nil || slices.ContainsFunc(lines, func(l line) bool { return bytes.Contains(l.text, no.aboutTLS) }))
}

// postUntilFinal retries until body is accepted, or refused for good. An error means that ctx ended.
func (s *sink) postUntilFinal(ctx context.Context, body []byte, lines []line) (*refusal, error) {
	activity := "posting to " + s.client.origin
	for pauses := retry.NewBackOff(); ; {
		if wait := time.Until(s.notBefore); wait > 0 {
			s.env.Status.SetFailing(true)
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		err := s.client.post(ctx, body)
		no, refused := errors.AsType[*refusal](err)
		if err == nil || refused && s.blames(no, lines) {
			s.env.Status.Report(activity, nil)
			s.env.Status.SetFailing(false)
			return no, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.env.Status.Report(activity, err)
		s.env.Status.Count("retried_batches", 1)
		pause := pauses.NextBackOff()
		if refused {
			pause = max(pause, min(no.wait, s.MaxRetryAfter))
		}
		s.notBefore = time.Now().Add(pause)
	}
}
