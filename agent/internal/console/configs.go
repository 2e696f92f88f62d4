package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// askTimeout bounds one request to a broker.
const askTimeout = 5 * time.Second

// connect returns connections to the bundled broker's cluster, which the caller closes.
func (c *Console) connect(r *request) *kafkaclient.Cluster {
	return kafkaclient.Bundled(c.pipeline.DialBroker).Cluster([]string{r.snapshot.Broker}, nil)
}

type config struct {
	Name, Value string
	// Own means that it is set on the topic.
	Own bool
}

// Meaning puts a long number in words, or is empty.
func (c config) Meaning() string {
	n, err := strconv.ParseInt(c.Value, 10, 64)
	switch {
	case err != nil:
	case n == math.MaxInt64 || n == -1 && strings.HasPrefix(c.Name, "retention."):
		return "no limit"
	case strings.HasSuffix(c.Name, ".bytes") && n >= 1024:
		return size(n)
	case strings.HasSuffix(c.Name, ".ms") && n >= 1000 && n < math.MaxInt64/int64(time.Millisecond):
		return span(time.Duration(n) * time.Millisecond)
	}
	return ""
}

// topicConfigs lists the topic's own first. The broker withholds the value of a secret.
func (c *Console) topicConfigs(r *request, topic string) (configs []config, err error) {
	cluster := c.connect(r)
	defer cluster.Close()
	err = cluster.Ask(r.ctx, r.snapshot.Broker, askTimeout, func(broker *sarama.Broker) error {
		response, err := broker.DescribeConfigs(&sarama.DescribeConfigsRequest{
			Version: 2, Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic}},
		})
		if err != nil {
			return err
		}
		if len(response.Resources) != 1 {
			return sarama.ErrIncompleteResponse
		}
		for _, entry := range response.Resources[0].Configs {
			configs = append(configs, config{entry.Name, entry.Value, entry.Source == sarama.SourceTopic})
		}
		return kafkaclient.Refusal(sarama.KError(response.Resources[0].ErrorCode))
	})
	slices.SortFunc(configs, func(a, b config) int { return cmp.Or(falseFirst(b.Own, a.Own), cmp.Compare(a.Name, b.Name)) })
	return configs, err
}
