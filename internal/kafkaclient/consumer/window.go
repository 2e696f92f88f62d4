package consumer

import "github.com/IBM/sarama"

const (
	firstWindowBytes = 16 << 10
	leastWindowBytes = 1 << 10
	// What Sarama's and our structs add to a record, and to a header.
	recordOverheadBytes = 160
	headerOverheadBytes = 56
)

// window is how many bytes a fetch asks for. A broker counts them compressed and Sarama inflates them all at once,
// so the window starts small and follows what the answers turn out to weigh.
type window struct{ bytes, budget int }

func newWindow(budget int) window { return window{min(firstWindowBytes, budget), budget} }

func (w *window) adapt(weight int) {
	switch {
	case weight > w.budget:
		w.bytes = max(int(int64(w.bytes)*int64(w.budget)/int64(weight)), leastWindowBytes)
	case weight >= w.bytes/2 && weight <= w.budget/2: // a lighter answer was not full, and so says nothing
		w.bytes = min(2*w.bytes, w.budget)
	}
}

// weigh returns about how much memory an answer holds.
func weigh(response *sarama.FetchResponse) (bytes int) {
	for _, blocks := range response.Blocks {
		for _, block := range blocks {
			for _, set := range block.RecordsSet {
				bytes += weighSet(set)
			}
		}
	}
	return bytes
}

func weighSet(set *sarama.Records) (bytes int) {
	if set.RecordBatch == nil {
		for _, message := range set.MsgSet.Messages {
			bytes += len(message.Messages())*recordOverheadBytes + len(message.Msg.Key) + len(message.Msg.Value)
		}
		return bytes
	}
	for _, record := range set.RecordBatch.Records {
		bytes += recordOverheadBytes + len(record.Key) + len(record.Value)
		for _, header := range record.Headers {
			bytes += headerOverheadBytes + len(header.Key) + len(header.Value)
		}
	}
	return bytes
}
