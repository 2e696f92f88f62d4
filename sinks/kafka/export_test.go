package kafka

import (
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

// RefreshEvery is for a sink that is not running.
func RefreshEvery(s component.Sink, interval time.Duration) { s.(*sink).refreshEvery = interval }

// UseBundledBroker unsets brokers, which componenttest's pipeline could not have left out.
func UseBundledBroker(opener component.Opener[component.Sink]) { opener.(*settings).Brokers = nil }
