package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/kafkaclient"
)

// produceVersion is the first whose replies say why a record was refused, and the last that ends
// with its topics, as filler needs. Sarama lowers it for older brokers.
const produceVersion = 8

// maxRecordBytes is below the largest request that brokers read by default.
const maxRecordBytes = 90 << 20

// link is one connection to a broker. It never reconnects, so that no request can overtake one
// that failed; the producer makes a new link instead.
type link struct {
	address  string
	requests chan *request
	cut      context.CancelFunc // closes the connection at once

	// These belong to the producer.
	inFlight int
	used     bool
}

// request is chunks of different partitions, sent together. It comes back to the producer exactly
// once, as its own reply.
type request struct {
	link   *link
	chunks []*chunk
	bytes  int

	err      error                   // of the connection
	response *sarama.ProduceResponse // nil with acks = 0
}

// linkWorker is a link's goroutine.
type linkWorker struct {
	*settings
	filler          filler
	access          kafkaclient.Access
	limiter         *rate.Limiter // nil without a rate limit
	reply           func(*request)
	transactionalID *string // nil outside transactions
}

// serve sends the link's requests until the producer closes that channel.
func (w *linkWorker) serve(ctx context.Context, l *link) {
	defer l.cut()
	config := w.access.Config(ctx)
	config.Net.MaxOpenRequests = maxInFlight
	w.filler = filler{settings: w.settings, dial: config.Net.Proxy.Dialer.Dial}
	config.Net.Proxy.Dialer = &w.filler
	broker, err := kafkaclient.Open(ctx, l.address, config)
	if err == nil {
		defer broker.Close()
	}
	for r := range l.requests {
		if err == nil {
			err = w.send(ctx, broker, r)
		}
		if err != nil {
			w.answer(r, nil, err)
		}
	}
	if err == nil && w.Acks == acks(sarama.NoResponse) {
		// Replies come in order, so this one shows that the broker has read all that went before.
		_, _ = broker.ApiVersions(&sarama.ApiVersionsRequest{})
	}
}

// send answers the request, now or later, unless it returns an error.
func (w *linkWorker) send(ctx context.Context, broker *sarama.Broker, r *request) error {
	if err := w.pace(ctx, r.bytes); err != nil {
		return err
	}
	produce := &sarama.ProduceRequest{
		Version: produceVersion, RequiredAcks: sarama.RequiredAcks(w.Acks),
		Timeout: int32(kafkaclient.RequestTimeout.Milliseconds()), TransactionalID: w.transactionalID,
	}
	w.filler.chunks = r.chunks
	defer func() { w.filler.chunks = nil }()
	err := broker.AsyncProduce(produce, func(response *sarama.ProduceResponse, err error) { w.answer(r, response, err) })
	if err == nil && produce.RequiredAcks == sarama.NoResponse {
		w.answer(r, nil, nil)
	}
	return err
}

func (w *linkWorker) answer(r *request, response *sarama.ProduceResponse, err error) {
	if r.response = response; err != nil {
		// A broker answers a request over its socket.request.max.bytes by hanging up, so the size is a clue.
		r.err = fmt.Errorf("broker %s, with a request of %s: %w", r.link.address, bytesize.Format(int64(r.bytes)), w.access.Explain(err))
	}
	w.reply(r)
}

// pace waits for the rate limit, in steps, since one record may be larger than a burst.
func (w *linkWorker) pace(ctx context.Context, bytes int) error {
	for ; w.limiter != nil && bytes > 0; bytes -= w.limiter.Burst() {
		if err := w.limiter.WaitN(ctx, min(bytes, w.limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}
