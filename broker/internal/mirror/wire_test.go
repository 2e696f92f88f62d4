package mirror

import (
	"testing"

	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replication"
)

// A member on an earlier release reads these by their sizes.
func TestEachVersionKeepsItsLayout(t *testing.T) {
	for kind, want := range map[peer.Kind]struct {
		askBytes, answerBytes int
		deleted               int64
	}{peer.KindFetch: {44, 17, 0}, peer.KindDeletingFetch: {52, 25, 5}} {
		l := layout(kind)
		fetch := l.appendAsk(make([]byte, 8), ask{at: replication.Position{End: 9, Deleted: 5}, highWatermark: 7})
		_, asks, err := l.readFetch(fetch)
		if err != nil || len(fetch) != 8+want.askBytes || asks[0].at.Deleted != want.deleted || asks[0].highWatermark != 7 {
			t.Errorf("kind %d: a fetch of %d bytes reads as %+v, %v", kind, len(fetch), asks, err)
		}
		var got replication.Answer
		answer := l.appendAnswer(nil, 0, replication.Answer{Offset: 7, Deleted: 5})
		err = l.readReply(appendBatch(answer, nil), 1, func(_ int, a replication.Answer, _ []records.Batch) { got = a })
		if err != nil || len(answer) != want.answerBytes || got.Offset != 7 || got.Deleted != want.deleted {
			t.Errorf("kind %d: an answer of %d bytes reads as %+v, %v", kind, len(answer), got, err)
		}
	}
}
