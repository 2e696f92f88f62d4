package api

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
)

// describeConfigs shows the properties of topics and of this broker, defaults included. The broker ""
// has those that were set for all brokers.
func (s *session) describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	for _, asked := range req.Resources {
		out := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		all, err := s.propertiesOf(resource{asked.ResourceType, asked.ResourceName})
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		for _, d := range all {
			if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, d.Name) {
				out.Configs = append(out.Configs, describeProperty(req, d))
			}
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

func (s *session) propertiesOf(r resource) ([]settings.Description, error) {
	name := r.name
	switch err := s.need(toDescribeConfigs, r.guard()); {
	case err != nil:
		return nil, err
	case r.kind == kmsg.ConfigResourceTypeTopic:
		if err := metadata.CheckName(name); err != nil {
			return nil, err
		}
		topic, err := findTopic(s.Controller.Image(), name)
		if err != nil {
			return nil, err
		}
		return s.Replicas.InForce().DescribeTopic(topic.Configs, topic.Partitions[0].Copies()), nil
	case r.kind != kmsg.ConfigResourceTypeBroker:
		return nil, errNoProperties(r.kind)
	case name == "":
		return settings.DescribeCluster(s.Controller.Image().BrokerConfigs[metadata.AllBrokers]), nil
	case name != strconv.Itoa(int(s.BrokerID)):
		return nil, refusal.New(kerr.InvalidRequest, "this is broker %d, not broker %q", s.BrokerID, name)
	}
	return s.Replicas.InForce().DescribeBroker(s.BrokerID, s.Listen, s.Advertise, s.Controller.Members()), nil
}

func describeProperty(req *kmsg.DescribeConfigsRequest, d settings.Description) kmsg.DescribeConfigsResponseResourceConfig {
	shown := func(value string) *string {
		if d.Sensitive() {
			return nil
		}
		return &value
	}
	origin := d.Sources[0].Origin
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: d.Name, Value: shown(d.Value), ConfigType: d.Type, Source: origin,
		IsDefault: origin == kmsg.ConfigSourceDefaultConfig, ReadOnly: d.ReadOnly, IsSensitive: d.Sensitive(),
	}
	if req.IncludeDocumentation {
		out.Documentation = &d.Doc
	}
	if req.IncludeSynonyms {
		for _, source := range d.Sources {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: source.Name, Value: shown(source.Value), Source: source.Origin})
		}
	}
	return out
}
