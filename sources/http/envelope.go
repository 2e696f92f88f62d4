package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/pipelines/event"
)

// splitHeader marks the pieces of a long event. It is the one header that sinks send unasked.
const splitHeader = "split"

func isSplit(h event.Header) bool { return h.Name == splitHeader }

// envelope is an event as Flume's clients write it, and a sink with format = "json".
type envelope struct {
	body    []byte
	time    time.Time
	headers []event.Header
}

// openEnvelope refuses a value of which anything would be left out.
func openEnvelope(value json.RawMessage, now time.Time) (e envelope, err error) {
	var fields map[string]json.RawMessage
	var body *string
	if json.Unmarshal(value, &fields) != nil || json.Unmarshal(fields["body"], &body) != nil || body == nil {
		return e, errors.New(`an event in an array is {"body": "text"}, and may have "headers" and "time"; send other JSON as one value to a line`)
	}
	for name := range fields {
		if name != "body" && name != "body_base64" && name != "headers" && name != "time" {
			return e, fmt.Errorf(`an event has "body", "headers" and "time", and no %.40q`, name)
		}
	}
	e = envelope{body: []byte(*body), time: now}
	if raw := fields["body_base64"]; raw != nil {
		var exact []byte
		if json.Unmarshal(raw, &exact) != nil || exact == nil {
			return e, errors.New(`"body_base64" is the body's bytes in base64, with padding`)
		}
		e.body = exact
	}
	if raw := fields["headers"]; raw != nil {
		if err := e.setHeaders(raw); err != nil {
			return e, err
		}
	}
	if raw := fields["time"]; raw != nil && (json.Unmarshal(raw, &e.time) != nil || !fitsAnEvent(e.time)) {
		return e, errors.New(`"time" is written as "2026-03-02T08:00:00Z", and lies between 1678 and 2261`)
	}
	return e, nil
}

// setHeaders takes numbers and truth values as their text, and the time from "timestamp", as Flume does.
func (e *envelope) setHeaders(raw json.RawMessage) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(raw, &values) != nil {
		return errors.New(`"headers" is an object`)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		h := event.Header{Name: name, Forward: name == splitHeader}
		if value := values[name]; value[0] == '{' || value[0] == '[' {
			return fmt.Errorf("the header %.40q is not text", name)
		} else if json.Unmarshal(value, &h.Value) != nil {
			h.Value = string(value)
		}
		if name == "timestamp" {
			if ms, err := strconv.ParseInt(h.Value, 10, 64); err == nil && fitsAnEvent(time.UnixMilli(ms)) {
				e.time = time.UnixMilli(ms)
			}
		}
		e.headers = append(e.headers, h)
	}
	return nil
}

func fitsAnEvent(t time.Time) bool { return time.Unix(0, t.UnixNano()).Equal(t) }
