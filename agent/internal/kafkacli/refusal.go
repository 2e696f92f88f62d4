package kafkacli

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Refusal turns the error code of a request about the whole cluster into an error, in the broker's own words
// if it gave any. needs is the operation that the request takes on the cluster.
func Refusal(code int16, message *string, needs string) error {
	switch kind := kerr.ErrorForCode(code); {
	case errors.Is(kind, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("not authorized: this takes a super user, or %s on the cluster", needs)
	case kind != nil && message != nil && *message != "":
		return errors.New(*message)
	default:
		return kind
	}
}
