package http

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/internal/bytesize"
)

// body is a request's bytes, unpacked. They take room as they arrive, so that a sender who only
// announces a length, or stalls, holds no more than it has sent.
type body struct {
	room                *semaphore.Weighted
	maxBytes, heldBytes int64
	from                io.Reader
	data                []byte
}

func (b *body) read(r *http.Request) *refusal {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/") {
		return refuse(http.StatusUnsupportedMediaType, "a multipart body, as from curl -F, is not read; send the file itself, with curl --data-binary @FILE")
	}
	if r.ContentLength > b.maxBytes {
		return b.tooLarge()
	}
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		b.from = r.Body
	case "gzip", "x-gzip":
		b.from, err = gzip.NewReader(r.Body)
	default:
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not read; send gzip, or none", encoding)
	}
	if err == nil {
		b.data, err = io.ReadAll(b)
	}
	switch no, refused := errors.AsType[*refusal](err); {
	case refused:
		return no
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the body did not arrive within read_timeout")
	case err != nil:
		return refuse(http.StatusBadRequest, "read the body: %v", err)
	case strings.HasPrefix(string(b.data[:min(len(b.data), 3)]), "\x1f\x8b\x08"):
		return refuse(http.StatusUnsupportedMediaType, `the body is gzip data; send it with the header "Content-Encoding: gzip"`)
	}
	return nil
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	switch {
	case b.heldBytes+int64(n) > b.maxBytes:
		return 0, b.tooLarge()
	case !b.room.TryAcquire(int64(n)):
		return 0, refuse(http.StatusServiceUnavailable, "too many bytes of other requests are waiting; send the request again")
	}
	b.heldBytes += int64(n)
	return n, err
}

func (b *body) tooLarge() *refusal {
	return refuse(http.StatusRequestEntityTooLarge, "the body has more than max_request_size, %s", bytesize.Format(b.maxBytes))
}

func (b *body) release() { b.room.Release(b.heldBytes) }

// flumeArray matches the start of Flume's format, whose senders often name no media type.
var flumeArray = regexp.MustCompile(`^\x{FEFF}?\s*\[\s*\{\s*"(headers|body)"\s*:`)

// describe returns whether a body is to be read as JSON, and the charset that its sender names.
func describe(format, contentType string, data []byte) (isJSON bool, charset string) {
	media, parameters, _ := mime.ParseMediaType(contentType) // one that is malformed names nothing
	switch {
	case format != autoFormat:
		isJSON = format == jsonFormat
	case media == "" || media == "application/x-www-form-urlencoded": // curl's default
		isJSON = flumeArray.Match(data)
	default:
		isJSON = strings.Contains(media, "json")
	}
	return isJSON, parameters["charset"]
}
