package produce

import (
	"bytes"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// Format says how a line becomes a record: headers, then a key, then the value, as in Kafka's
// console producer.
type Format struct {
	hasKey, hasHeaders bool
	lenient            bool // a missing separator means that the part is absent
	keySeparator       []byte
	headersDelimiter   []byte // after the last header
	headersSeparator   []byte // between headers
	headerKeySeparator []byte
	nullMarker         *string
}

// ParseFormat reads a Format, and reports problems through the properties.
func ParseFormat(p *kafkacli.Properties) Format {
	f := Format{
		hasKey:             p.Bool("parse.key", false),
		keySeparator:       separator(p, "key.separator", "\t"),
		hasHeaders:         p.Bool("parse.headers", false),
		headersDelimiter:   separator(p, "headers.delimiter", "\t"),
		headersSeparator:   separator(p, "headers.separator", ","),
		headerKeySeparator: separator(p, "headers.key.separator", ":"),
		lenient:            p.Bool("ignore.error", false),
	}
	if marker, set := p.Lookup("null.marker"); set {
		f.nullMarker = &marker
	}
	if bytes.Equal(f.headersDelimiter, f.headersSeparator) || bytes.Equal(f.headersDelimiter, f.headerKeySeparator) ||
		bytes.Equal(f.headersSeparator, f.headerKeySeparator) {
		p.Rejectf("headers.delimiter, headers.separator and headers.key.separator must all differ")
	}
	return f
}

func separator(p *kafkacli.Properties, name, fallback string) []byte {
	text := p.Text(name, fallback)
	if text == "" {
		p.Rejectf("%s is empty", name)
	}
	return []byte(text)
}

// parse returns a record that shares the line's bytes.
func (f Format) parse(line []byte) (*sarama.ProducerMessage, error) {
	record := &sarama.ProducerMessage{}
	if f.hasHeaders {
		headers, rest, err := f.cut(line, f.headersDelimiter, "headers.delimiter")
		if err != nil {
			return nil, err
		}
		if record.Headers, err = f.parseHeaders(headers); err != nil {
			return nil, err
		}
		line = rest
	}
	if f.hasKey {
		key, rest, err := f.cut(line, f.keySeparator, "key.separator")
		if err != nil {
			return nil, err
		}
		record.Key, line = encoder(key), rest
	}
	record.Value = encoder(f.nullable(line))
	return record, nil
}

// cut takes a leading part off the text. The part is nil if it is null or absent.
func (f Format) cut(text, separator []byte, property string) (part, rest []byte, err error) {
	if part, rest, found := bytes.Cut(text, separator); found {
		return f.nullable(part), rest, nil
	}
	if f.lenient {
		return nil, text, nil
	}
	return nil, nil, fmt.Errorf("found no %s %q", property, separator)
}

func (f Format) parseHeaders(text []byte) (headers []sarama.RecordHeader, err error) {
	if len(text) == 0 {
		return nil, nil
	}
	for pair := range bytes.SplitSeq(text, f.headersSeparator) {
		name, value, found := bytes.Cut(pair, f.headerKeySeparator)
		switch {
		case !found && !f.lenient:
			return nil, fmt.Errorf("found no headers.key.separator %q in header %d", f.headerKeySeparator, len(headers)+1)
		case f.nullable(name) == nil:
			return nil, fmt.Errorf("the name of header %d is the null.marker, but a name can't be null", len(headers)+1)
		}
		headers = append(headers, sarama.RecordHeader{Key: name, Value: f.nullable(value)})
	}
	return headers, nil
}

func (f Format) nullable(text []byte) []byte {
	if f.nullMarker != nil && string(text) == *f.nullMarker {
		return nil
	}
	return text
}

func encoder(data []byte) sarama.Encoder {
	if data == nil {
		return nil
	}
	return sarama.ByteEncoder(data)
}
