// Package refusal carries a Kafka error code, with its cause, from where a request is refused to
// the reply.
package refusal

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type refusal struct {
	kind    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

// New returns an error that errors.Is matches with kind, and whose text is for the client to read.
func New(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// Code returns the Kafka error code of err: 0 for nil, UNKNOWN_SERVER_ERROR if it has none.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessageBytes keeps a message that quotes a client's input within the protocol's strings.
const maxMessageBytes = 1024

// Describe returns the error code and the error message of a reply.
func Describe(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	message := err.Error()
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return Code(err), &message
}
