package kafkaclient

import (
	"reflect"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestABrokerThatKnowsNoStableOffsetsGivesTheCommittedOnes(t *testing.T) {
	server := sarama.NewMockBroker(t, 1)
	defer server.Close()
	server.SetHandlerByMap(map[string]sarama.MockResponse{
		"ApiVersionsRequest": sarama.NewMockApiVersionsResponse(t).SetApiKeys([]sarama.ApiVersionsResponseKey{{ApiKey: kmsg.OffsetFetch.Int16(), MaxVersion: 5}}),
		"OffsetFetchRequest": sarama.NewMockOffsetFetchResponse(t).SetOffset("g", "t", 0, 7, "note", sarama.ErrNoError),
	})
	cluster := Access{}.Cluster(nil, nil)
	defer cluster.Close()
	cluster.coordinators[coordinated{"g", sarama.CoordinatorGroup}] = Node{1, server.Addr()}
	p := Partition{Topic: "t"}
	if marks, err := cluster.StableMarks(t.Context(), "g", []Partition{p}, time.Minute); err != nil || !reflect.DeepEqual(marks, []Mark{{p, 7, "note", new(int32(0))}}) {
		t.Fatalf("got %v, %v", marks, err)
	}
}
