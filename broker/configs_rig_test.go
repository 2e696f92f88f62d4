package broker_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// resource is something that has properties.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func ofTopic(name string) resource { return resource{kmsg.ConfigResourceTypeTopic, name} }
func ofBroker(id string) resource  { return resource{kmsg.ConfigResourceTypeBroker, id} }

var ofCluster = ofBroker("")

// incrementalRequest takes edits as "name=value", "name+=items", "name-=items" and "-name". A bare
// name is set to null.
func incrementalRequest(of resource, edits ...string) *kmsg.IncrementalAlterConfigsRequest {
	changed := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: of.kind, ResourceName: of.name}
	for _, edit := range edits {
		var c kmsg.IncrementalAlterConfigsRequestResourceConfig
		name, value, valued := strings.Cut(edit, "=")
		if c.Name = strings.Trim(name, "+-"); valued {
			c.Value = &value
		}
		switch {
		case strings.HasPrefix(name, "-"):
			c.Op = kmsg.IncrementalAlterConfigOpDelete
		case strings.HasSuffix(name, "+"):
			c.Op = kmsg.IncrementalAlterConfigOpAppend
		case strings.HasSuffix(name, "-"):
			c.Op = kmsg.IncrementalAlterConfigOpSubtract
		}
		changed.Configs = append(changed.Configs, c)
	}
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{changed}}
}

func altered(resp kmsg.Response) kmsg.IncrementalAlterConfigsResponseResource {
	return resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0]
}

func (c *conn) tryAlter(of resource, edits ...string) kmsg.IncrementalAlterConfigsResponseResource {
	c.t.Helper()
	return altered(c.ask(incrementalRequest(of, edits...)))
}

func (c *conn) alter(of resource, edits ...string) {
	c.t.Helper()
	expectCode(c.t, fmt.Sprint("altering ", of, edits), c.tryAlter(of, edits...).ErrorCode, nil)
}

// replaceRequest is AlterConfigs, with properties as "name=value", or a bare name for null.
func replaceRequest(of resource, properties ...string) *kmsg.AlterConfigsRequest {
	changed := kmsg.AlterConfigsRequestResource{ResourceType: of.kind, ResourceName: of.name}
	for _, c := range incrementalRequest(of, properties...).Resources[0].Configs {
		changed.Configs = append(changed.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value})
	}
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{changed}}
}

func replaced(resp kmsg.Response) int16 {
	return resp.(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode
}

// property returns the zero value for one that is not listed.
func (c *conn) property(of resource, name string) (found kmsg.DescribeConfigsResponseResourceConfig) {
	c.t.Helper()
	req := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, IncludeDocumentation: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: of.kind, ResourceName: of.name, ConfigNames: []string{name}},
	}}
	for _, listed := range c.ask(req).(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		if listed.Name == name {
			found = listed
		}
	}
	return found
}

// sourcesOf returns a property's value, and each source that it has but for the default, as
// "5 topic:segment.ms=5 cluster:log.roll.ms=7".
func (c *conn) sourcesOf(of resource, name string) string {
	c.t.Helper()
	labels := map[kmsg.ConfigSource]string{
		kmsg.ConfigSourceDynamicTopicConfig: "topic", kmsg.ConfigSourceDynamicBrokerConfig: "broker",
		kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster", kmsg.ConfigSourceStaticBrokerConfig: "static",
	}
	p := c.property(of, name)
	if p.Value == nil {
		return "none"
	}
	text := *p.Value
	for i, s := range p.ConfigSynonyms {
		if i == 0 {
			equal(c.t, "the source of "+name, p.Source, s.Source)
		}
		if s.Source != kmsg.ConfigSourceDefaultConfig {
			text += fmt.Sprintf(" %s:%s=%s", labels[s.Source], s.Name, *s.Value)
		}
	}
	return text
}

func (c *conn) expectSources(of resource, name, want string) {
	c.t.Helper()
	equal(c.t, name, c.sourcesOf(of, name), want)
}

// awaitSources is for Apache Kafka, which answers before its brokers know of a change.
func (c *conn) awaitSources(of resource, name, want string) {
	c.t.Helper()
	eventually(c.t, name+" to be "+want, func() bool { return c.sourcesOf(of, name) == want })
}
