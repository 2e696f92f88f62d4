package api

import (
	"sync"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// topicIndex finds topics by id. A request may name 40,000, which is too many for a scan each.
type topicIndex struct {
	mu    sync.Mutex
	image *metadata.Image // the last that was asked about
	byID  map[uuid.UUID]*metadata.Topic
}

// find returns nil if no topic has this id.
func (x *topicIndex) find(image *metadata.Image, id uuid.UUID) *metadata.Topic {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.image != image {
		x.image, x.byID = image, make(map[uuid.UUID]*metadata.Topic, len(image.Topics))
		for _, topic := range image.Topics {
			x.byID[topic.ID] = topic
		}
	}
	return x.byID[id]
}
