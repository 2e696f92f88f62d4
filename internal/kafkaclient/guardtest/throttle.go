package guardtest

import (
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Throttling returns the address of a mock that answers only Metadata, and each time tells its client to pause.
// The bundled broker has no quotas.
func Throttling(t testing.TB, pause time.Duration) string {
	const version = 9
	mock := sarama.NewMockBrokerAddr(t, 1, "127.0.0.1:0")
	t.Cleanup(mock.Close)
	metadata := &sarama.MetadataResponse{Version: version, ThrottleTimeMs: int32(pause.Milliseconds())}
	metadata.AddBroker(mock.Addr(), mock.BrokerID())
	mock.SetHandlerByMap(map[string]sarama.MockResponse{
		"ApiVersionsRequest": sarama.NewMockApiVersionsResponse(t).SetApiKeys([]sarama.ApiVersionsResponseKey{{ApiKey: kmsg.Metadata.Int16(), MaxVersion: version}}),
		"MetadataRequest":    sarama.NewMockWrapper(metadata),
	})
	return mock.Addr()
}
