package syslog

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/outlet"
	"github.com/millrace/millrace/sources/syslog/internal/frame"
	"github.com/millrace/millrace/sources/syslog/internal/header"
)

type source struct {
	*listen.Source
	env     component.Env
	format  *lines.MessageFormat
	zone    *time.Location
	rawBody bool
}

func (s *settings) newSource(env component.Env) (*source, error) {
	format, formatErr := lines.NewMessageFormat(s.Settings, env)
	zone, zoneErr := time.LoadLocation(s.TimeZone)
	return &source{env: env, format: format, zone: zone, rawBody: s.Body == rawBody}, errors.Join(formatErr, zoneErr)
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	src, err := s.newSource(env)
	mode, modeErr := s.socketMode()
	if err := errors.Join(err, modeErr); err != nil {
		return nil, err
	}
	at := listen.Endpoint{Settings: s.listening, Network: s.Protocol, Address: s.Listen, Mode: mode, Subject: "syslog", Protocol: src}
	if src.Source, err = listen.Open(at, env); err != nil {
		return nil, err
	}
	return src, nil
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}

func (s *source) Streams(to *outlet.Outlet) func(peer string) listen.Stream {
	var workers [listen.MaxTurns]*worker
	for turn := range workers {
		workers[turn] = s.newWorker(to)
	}
	return func(peer string) listen.Stream {
		framer, from := frame.New(header.MaxBytes+s.format.WindowBytes()), new(sender)
		from.rename(peer)
		return func(turn int, data []byte, ended bool) (time.Duration, bool) {
			w := workers[turn]
			take := func(data []byte, more bool) int { return w.take(from, data, more) }
			w.Received(len(data))
			framer.Feed(data, take)
			if ended && framer.End(take) {
				s.env.Status.Count("short_frames", 1)
			}
			w.Flush()
			return 0, framer.IsBetweenFrames()
		}
	}
}

func (s *source) Datagrams(to *outlet.Outlet) listen.Datagrams {
	return &datagrams{worker: s.newWorker(to)}
}

// datagrams finds one message in each datagram.
type datagrams struct {
	*worker
	from sender
}

func (d *datagrams) Take(peer string, data []byte) {
	if peer != d.from.name {
		d.from.rename(peer)
	}
	if message := frame.Datagram(data); len(message) > 0 {
		d.take(&d.from, message, false)
	}
}
