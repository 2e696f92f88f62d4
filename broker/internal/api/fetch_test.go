package api

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/buffer"
	"github.com/millrace/millrace/broker/internal/records"
)

// Waiting for memory gives up all that the reply holds, and another reply would then overwrite its batches.
func TestAPollThatHoldsBatchesDoesNotWaitForMemory(t *testing.T) {
	pool := buffer.NewPool(4 * firstChunkBytes)
	defer pool.TryGet(2 * firstChunkBytes).Release()
	asked := &kmsg.FetchRequestTopicPartition{PartitionMaxBytes: 1 << 20}
	p := &poll{req: &kmsg.FetchRequest{MinBytes: 1 << 20}, memory: arena{pool: pool}, maxBytes: 1 << 20, parts: []fetchPart{{asked: asked}, {asked: asked}}}

	p.take(&p.parts[0], make(records.Batch, 3*firstChunkBytes))
	if p.starved != 3*firstChunkBytes || p.satisfied() {
		t.Fatalf("with nothing to send, the poll would wait for %d bytes; satisfied: %t", p.starved, p.satisfied())
	}
	p.take(&p.parts[1], make(records.Batch, records.HeaderBytes))
	if p.bytes != records.HeaderBytes || !p.satisfied() {
		t.Fatalf("the poll holds %d bytes; satisfied: %t", p.bytes, p.satisfied())
	}
}
