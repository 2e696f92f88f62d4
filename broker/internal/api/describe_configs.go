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
func (s *Service) describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	for _, resource := range req.Resources {
		out := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		all, err := s.propertiesOf(resource)
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		for _, d := range all {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, d.Name) {
				out.Configs = append(out.Configs, describeProperty(req, d))
			}
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

func (s *Service) propertiesOf(resource kmsg.DescribeConfigsRequestResource) ([]settings.Description, error) {
	name := resource.ResourceName
	switch {
	case resource.ResourceType == kmsg.ConfigResourceTypeTopic:
		if err := metadata.CheckName(name); err != nil {
			return nil, err
		}
		topic, err := topicRef{name: name}.find(s.Controller.Image())
		if err != nil {
			return nil, err
		}
		return s.Replicas.InForce().DescribeTopic(topic.Configs, topic.Partitions[0].Copies()), nil
	case resource.ResourceType != kmsg.ConfigResourceTypeBroker:
		return nil, errNoProperties(resource.ResourceType)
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
