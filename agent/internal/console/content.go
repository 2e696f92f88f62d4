package console

import "unicode/utf8"

// room is how much is shown of a record or an event. Its key, its value and all its headers each get the bytes.
type room struct{ bytes, headers int }

var (
	rowRoom  = room{bytes: 2 << 10, headers: 16}
	pageRoom = room{bytes: 512 << 10, headers: 1000}
)

// content is a record's or an event's own data. A key or a value is nil where Kafka has null.
type content struct {
	Key, Value     *text
	Bytes          int64
	Headers        []header
	OmittedHeaders int
}

type header struct{ Name, Value text }

// lens is how to show content.
type lens struct {
	charset charset
	room    room
}

// content takes the headers by their index, since there may be far more than are shown.
func (l lens) content(key, value []byte, headers int, headerAt func(int) (name, value []byte)) content {
	c := content{Key: l.nullable(key), Value: l.nullable(value), Bytes: int64(len(value))}
	for i, left := 0, l.room.bytes; i < min(headers, l.room.headers) && left > 0; i++ {
		name, value := headerAt(i)
		// Headers are mostly a program's own, and in UTF-8 whatever the value is in.
		charset := l.charset
		if utf8.Valid(value) && charset.name != hexCharset.name {
			charset = utf8Charset
		}
		c.Headers = append(c.Headers, header{utf8Charset.show(name, left), charset.show(value, left-len(name))})
		left -= len(name) + len(value)
	}
	c.OmittedHeaders = headers - len(c.Headers)
	return c
}

func (l lens) nullable(data []byte) *text {
	if data == nil {
		return nil
	}
	return new(l.charset.show(data, l.room.bytes))
}

// Undecodable reports whether another charset is worth a try.
func (c content) Undecodable() bool {
	return c.Key != nil && c.Key.Undecodable || c.Value != nil && c.Value.Undecodable
}
