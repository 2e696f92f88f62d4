// Package socket is the source that receives plain lines over TCP, TLS or UDP.
package socket

import (
	"context"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/outlet"
)

// Type returns the source type "socket".
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:     "socket",
		Settings: func() component.Opener[component.Source] { return defaults() },
	}
}

type settings struct {
	lines.FileSettings
	listen.Settings

	Listen   string `hcl:"listen"`
	Protocol string `hcl:"protocol" oneof:"tcp,udp,tls"`
}

func defaults() *settings {
	return &settings{FileSettings: lines.FileDefaults(), Settings: listen.Defaults(), Listen: "127.0.0.1:5170", Protocol: listen.TCP}
}

func (s *settings) Check(c component.Checker) {
	s.FileSettings.Check(c)
	s.CheckTLS(c, s.Protocol)
	listen.CheckAddress(c, s.Protocol, s.Listen)
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	format, err := lines.NewFileFormat(s.FileSettings, false, listen.Hushed(env))
	if err != nil {
		return nil, err
	}
	src := &source{format: format}
	at := listen.Endpoint{Settings: s.Settings, Network: s.Protocol, Address: s.Listen, Subject: "lines", Protocol: src}
	if src.Source, err = listen.Open(at, env); err != nil {
		return nil, err
	}
	return src, nil
}

type source struct {
	*listen.Source
	format *lines.Format
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}

func (s *source) Streams(to *outlet.Outlet) func(peer string) listen.Stream {
	return func(peer string) listen.Stream {
		text := to.NewText(s.format, peer, headersOf(peer), to.Emit)
		return func(_ int, data []byte, ended bool) (time.Duration, bool) {
			patience := text.Take(data, ended)
			return patience, text.IsBetweenLines()
		}
	}
}

func headersOf(peer string) []event.Header { return []event.Header{{Name: "peer", Value: peer}} }
