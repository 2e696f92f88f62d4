package http

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/charset"
	"github.com/millrace/millrace/sources/internal/lines"
)

// maxEvents bounds what a body of very short lines takes as a batch.
const maxEvents = 500_000

var errTooMany = refuse(http.StatusRequestEntityTooLarge, "a request holds at most %d events", maxEvents)

// input is a request that has been read.
type input struct {
	data       []byte
	isJSON     bool
	charset    string
	peer, path string
}

func (in input) headers() []event.Header {
	return []event.Header{{Name: "peer", Value: in.peer}, {Name: "path", Value: in.path}}
}

// letters are dead letters that are not stored yet.
type letters []letter

type letter struct {
	events *event.Batch
	reason string
}

func (l letters) store(ctx context.Context, in component.DeadLetters) error {
	for _, letter := range l {
		if err := in.Put(ctx, letter.events, letter.reason); err != nil {
			return err
		}
	}
	return nil
}

func (l letters) release() {
	for _, letter := range l {
		letter.events.Release()
	}
}

// parser makes a batch of a request. It is for one goroutine at a time.
type parser struct {
	// The store is embedded for its other methods; Put keeps letters back.
	component.DeadLetters
	settings lines.FileSettings
	env      component.Env
	// formats has one for each charset that was met.
	formats map[string]*lines.Format

	batch   *event.Batch
	letters letters
	events  int
}

func newParser(settings lines.FileSettings, env component.Env) *parser {
	p := &parser{DeadLetters: env.DeadLetters, settings: settings, env: env, formats: map[string]*lines.Format{}}
	p.env.DeadLetters = p
	return p
}

// parse returns the letters also with a refusal.
func (p *parser) parse(ctx context.Context, in input) (*event.Batch, letters, *refusal) {
	set, no := p.charsetOf(in)
	if no != nil {
		return nil, nil, no
	}
	p.batch, p.letters, p.events = event.New(""), nil, 0
	defer func() { p.batch, p.letters = nil, nil }()
	p.batch.Grow(len(in.data))
	for _, h := range in.headers() {
		p.batch.SetHeader(h)
	}
	read := p.readLines
	if in.isJSON {
		read = p.readJSON
	}
	err := read(ctx, in, set)
	if err == nil {
		return p.batch, p.letters, nil
	}
	p.batch.Release()
	no, refused := errors.AsType[*refusal](err)
	if !refused {
		no = refuse(http.StatusBadRequest, "%v", err)
	}
	return nil, p.letters, no
}

// charsetOf prefers the setting, since many clients name a charset whatever they send.
func (p *parser) charsetOf(in input) (*charset.Charset, *refusal) {
	name := p.settings.Charset
	if name == "" {
		name = in.charset
	}
	if name == "" {
		return charset.Raw, nil
	}
	set, err := charset.Lookup(name)
	if err != nil {
		return nil, refuse(http.StatusUnsupportedMediaType, "the charset %.40q is not known", name)
	}
	return set, nil
}

func (p *parser) readLines(ctx context.Context, in input, set *charset.Charset) (err error) {
	format := p.formats[set.Name()]
	if format == nil {
		settings := p.settings
		settings.Charset = set.Name()
		if format, err = lines.NewFileFormat(settings, false, p.env); err != nil {
			return err
		}
		p.formats[set.Name()] = format
	}
	reader := format.NewReader(lines.Input{Place: in.peer, Headers: in.headers(), NoSum: true, Emit: p.gather})
	for rest := bytes.NewReader(in.data); err == nil; {
		err = reader.Fill(ctx, rest)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return reader.End(ctx)
}

// gather adds a Reader's batch to the request's, with which it shares all headers but that of a split.
func (p *parser) gather(_ context.Context, b *event.Batch, _ lines.Position) error {
	defer b.Release()
	for i := range b.Len() {
		var own []event.Header
		if piece, split := b.Header(i, splitHeader); split {
			own = []event.Header{{Name: splitHeader, Value: piece, Forward: true}}
		}
		p.batch.Append(b.Body(i), b.Time(i), event.Range{}, own...)
	}
	return p.count(b.Len())
}

func (p *parser) Put(_ context.Context, b *event.Batch, reason string) error {
	b.Retain()
	p.letters = append(p.letters, letter{b, reason})
	return p.count(b.Len())
}

func (p *parser) count(events int) error {
	if p.events += events; p.events > maxEvents {
		return errTooMany
	}
	return nil
}
