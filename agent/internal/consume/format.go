package consume

import (
	"strconv"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// Format says how a record is printed. Its fields and their order are those of Kafka's console consumer.
type Format struct {
	fields           []field
	fieldSeparator   string
	lineSeparator    string
	headersSeparator string
	nullLiteral      string
}

type field func(f *Format, line []byte, record *sarama.ConsumerMessage) []byte

// ParseFormat reads a Format, and reports problems through the properties.
func ParseFormat(p *kafkacli.Properties) *Format {
	f := &Format{}
	add := func(property string, byDefault bool, appendField field) {
		if p.Bool(property, byDefault) {
			f.fields = append(f.fields, appendField)
		}
	}
	add("print.timestamp", false, (*Format).appendTimestamp)
	add("print.partition", false, (*Format).appendPartition)
	add("print.offset", false, (*Format).appendOffset)
	add("print.headers", false, (*Format).appendHeaders)
	add("print.key", false, (*Format).appendKey)
	add("print.value", true, (*Format).appendValue)
	f.fieldSeparator = p.Text("key.separator", "\t")
	f.lineSeparator = p.Text("line.separator", "\n")
	f.headersSeparator = p.Text("headers.separator", ",")
	f.nullLiteral = p.Text("null.literal", "null")
	return f
}

func (f *Format) appendRecord(line []byte, record *sarama.ConsumerMessage) []byte {
	for i, appendField := range f.fields {
		separator := f.fieldSeparator
		if i == len(f.fields)-1 {
			separator = f.lineSeparator
		}
		line = append(appendField(f, line, record), separator...)
	}
	return line
}

// appendTimestamp labels every time CreateTime, since Sarama does not tell which kind it is.
func (*Format) appendTimestamp(line []byte, record *sarama.ConsumerMessage) []byte {
	if record.Timestamp.IsZero() {
		return append(line, "NO_TIMESTAMP"...)
	}
	return strconv.AppendInt(append(line, "CreateTime:"...), record.Timestamp.UnixMilli(), 10)
}

func (*Format) appendPartition(line []byte, record *sarama.ConsumerMessage) []byte {
	return strconv.AppendInt(append(line, "Partition:"...), int64(record.Partition), 10)
}

func (*Format) appendOffset(line []byte, record *sarama.ConsumerMessage) []byte {
	return strconv.AppendInt(append(line, "Offset:"...), record.Offset, 10)
}

func (f *Format) appendHeaders(line []byte, record *sarama.ConsumerMessage) []byte {
	if len(record.Headers) == 0 {
		return append(line, "NO_HEADERS"...)
	}
	for i, header := range record.Headers {
		if i > 0 {
			line = append(line, f.headersSeparator...)
		}
		line = append(append(line, header.Key...), ':')
		line = f.appendNullable(line, header.Value)
	}
	return line
}

func (f *Format) appendKey(line []byte, record *sarama.ConsumerMessage) []byte {
	return f.appendNullable(line, record.Key)
}

func (f *Format) appendValue(line []byte, record *sarama.ConsumerMessage) []byte {
	return f.appendNullable(line, record.Value)
}

func (f *Format) appendNullable(line, data []byte) []byte {
	if data == nil {
		return append(line, f.nullLiteral...)
	}
	return append(line, data...)
}
