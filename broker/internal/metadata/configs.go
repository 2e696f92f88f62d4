package metadata

import (
	"maps"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
)

// AllBrokers stands for a broker's id, for the properties that are the default of every broker.
const AllBrokers = -1

// ChangeConfigs is a compare-and-set on all the properties of a topic or, without one, of a broker.
// It is refused with INVALID_UPDATE_VERSION unless they are From.
//
// Names and values are the proposer's to check. Which are good differs between releases, and every
// member must apply a command alike, also when it replays its log after an upgrade.
type ChangeConfigs struct {
	Topic  uuid.UUID         `json:"topic,omitzero"`
	Broker int32             `json:"broker,omitempty"`
	From   map[string]string `json:"from,omitempty"`
	To     map[string]string `json:"to,omitempty"`
}

// Running returns what the metadata says of a broker's properties.
func (im *Image) Running(id int32) settings.Running {
	return settings.Running{
		Own: im.BrokerConfigs[id], Cluster: im.BrokerConfigs[AllBrokers],
		MinISR: im.Defaults.MinISR, UncleanElection: im.Defaults.UncleanElection,
	}
}

func (im *Image) changeConfigs(c *ChangeConfigs) error {
	if err := im.RequireProtocol(GroupsProtocol, "changing properties"); err != nil {
		return err
	}
	was, err := im.putConfigs(c)
	if err != nil {
		return err
	}
	if !maps.Equal(was, c.From) {
		return refusal.New(kerr.InvalidUpdateVersion, "another client has changed the properties meanwhile")
	}
	im.settleAll()
	return nil
}

// putConfigs returns the properties that it replaced.
func (im *Image) putConfigs(c *ChangeConfigs) (map[string]string, error) {
	if c.Topic != uuid.Nil {
		t := im.TopicByID(c.Topic)
		if t == nil {
			return nil, refusal.New(kerr.UnknownTopicOrPartition, "the topic was deleted")
		}
		changed := *t
		changed.Configs, im.Topics[t.Name] = c.To, &changed
		return t.Configs, nil
	}
	if _, ok := im.Brokers[c.Broker]; !ok && c.Broker != AllBrokers {
		return nil, refusal.New(kerr.InvalidRequest, "the cluster has no broker %d", c.Broker)
	}
	was := im.BrokerConfigs[c.Broker]
	if im.BrokerConfigs[c.Broker] = c.To; len(c.To) == 0 {
		delete(im.BrokerConfigs, c.Broker)
	}
	return was, nil
}
