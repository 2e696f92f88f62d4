package event

import (
	"errors"
	"testing"
)

func TestNewerEncodingIsNamed(t *testing.T) {
	if _, err := Decode([]byte{2, 0, 0, 0}); !errors.Is(err, errNewerEncoding) {
		t.Errorf("got %v", err)
	}
}
