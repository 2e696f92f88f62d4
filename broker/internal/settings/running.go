package settings

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Scope is what a property is set for.
type Scope int

// A property of the cluster is the default for every broker.
const (
	OfTopic Scope = iota
	OfBroker
	OfCluster
)

// agreed are the properties that the controller acts on, which therefore cannot differ between brokers.
var agreed = []string{minInSyncReplicas, uncleanElection}

// Running is what the cluster's metadata says of one broker's properties.
type Running struct {
	Own, Cluster map[string]string

	// The controller's values from its pipeline file, which count in place of this broker's.
	MinISR          int // 0 if not set
	UncleanElection bool
}

// Equal reports whether the two give the same values.
func (r Running) Equal(other Running) bool {
	return maps.Equal(r.Own, other.Own) && maps.Equal(r.Cluster, other.Cluster) &&
		r.MinISR == other.MinISR && r.UncleanElection == other.UncleanElection
}

// With returns the values in force on a broker that started with b.
func (b *Broker) With(r Running) *Broker {
	static := map[string]string{}
	maps.Copy(static, b.given)
	if delete(static, minInSyncReplicas); r.MinISR > 0 {
		static[minInSyncReplicas] = strconv.Itoa(r.MinISR)
	}
	if r.UncleanElection != b.topicDefaults.UncleanElection {
		static[uncleanElection] = strconv.FormatBool(r.UncleanElection)
	}
	return resolve(static, r)
}

// Under returns t with the cluster's properties in place of its own.
func (t Topic) Under(cluster map[string]string) Topic {
	for _, p := range topicProperties {
		if value, ok := cluster[p.synonyms[0].name]; ok {
			p.applyOrDefault(&t, value)
		}
	}
	return t
}

// Check returns every problem with the properties that are to be set while the cluster runs.
func (s Scope) Check(given map[string]string) []Problem {
	if s == OfTopic {
		return CheckTopic(given)
	}
	return check(given, checkRunning)
}

// CheckName refuses a property that cannot be set for one broker alone.
func (s Scope) CheckName(name string) error {
	if s == OfBroker && slices.Contains(agreed, name) {
		return fmt.Errorf("%s cannot differ between brokers; set it for a topic, or for all brokers (--entity-default)", name)
	}
	return nil
}

func checkRunning(name, value string) error {
	if p, ok := find(brokerProperties, name); ok && !p.live {
		return fmt.Errorf("%s cannot change while the broker runs; set it under config in the broker block of the pipeline file, and restart", name)
	}
	if p, s, ok := findSynonym(name); ok && s != p.synonyms[0] {
		return fmt.Errorf("%s cannot change while the broker runs; set %s", name, p.synonyms[0].name)
	}
	return checkBrokerProperty(name, value)
}

// Items returns the items of a list in force, given what is set in scope.
func (b *Broker) Items(scope Scope, set map[string]string, name string) ([]string, error) {
	if strings.HasSuffix(name, throttledReplicas) {
		return SplitList(set[name]), nil
	}
	p, known := find(topicProperties, name)
	if scope != OfTopic {
		p, _, known = findSynonym(name)
	}
	if !known || p.wireType != kmsg.ConfigTypeList {
		return nil, fmt.Errorf("%.100q is no list, so it can only be set or deleted", name)
	}
	if value, ok := set[name]; ok {
		return SplitList(value), nil
	}
	return SplitList(b.topicSources(p, nil)[0].Value), nil
}
