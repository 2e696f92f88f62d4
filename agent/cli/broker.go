package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/gcpace"
	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/undecoded"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
)

// brokerSettings is the broker block. It lives here because the broker knows nothing of pipelines.
type brokerSettings struct {
	ID           int32            `hcl:"id"`
	Listen       string           `hcl:"listen"`
	Advertise    string           `hcl:"advertise"`
	MinFreeSpace *component.Size  `hcl:"min_free_space"`
	Config       properties       `hcl:"config"`
	Cluster      *clusterSettings `hcl:"cluster,block"`

	SASL      *saslSettings                `hcl:"sasl,block"`
	TLS       *tlsSettings                 `hcl:"tls,block"`
	ACL       *aclSettings                 `hcl:"acl,block"`
	Listeners map[string]*listenerSettings `hcl:"listener,block"`
}

type clusterSettings struct {
	Members map[string]string `hcl:"members,required"`
	Listen  string            `hcl:"listen"`
	Secret  string            `hcl:"secret"`
}

// properties are Kafka's, of which log.dirs is a list of paths.
type properties map[string]string

func (p properties) ResolvePaths(resolve func(string) (string, error)) error {
	var paths []string
	for path := range strings.SplitSeq(p["log.dirs"], ",") {
		if path = strings.TrimSpace(path); path != "" {
			resolved, err := resolve(path)
			if err != nil {
				return err
			}
			paths = append(paths, resolved)
			p["log.dirs"] = strings.Join(paths, ",")
		}
	}
	return nil
}

// members also returns the keys that are no ids.
func (s *clusterSettings) members() (members map[int32]string, wrong []string) {
	members = map[int32]string{}
	for _, key := range slices.Sorted(maps.Keys(s.Members)) {
		if id, err := strconv.ParseInt(key, 10, 32); err == nil && strconv.FormatInt(id, 10) == key {
			members[int32(id)] = s.Members[key]
		} else {
			wrong = append(wrong, key)
		}
	}
	return members, wrong
}

func newBrokerSettings() component.Opener[pipelines.Broker] { return &brokerSettings{ID: 1} }

func (s *brokerSettings) config() broker.Config {
	config := broker.Config{
		ID: s.ID, Listen: s.Listen, Advertise: s.Advertise,
		MinFreeSpace: (*int64)(s.MinFreeSpace), Properties: s.Config,
		SASL: (*broker.SASL)(s.SASL), TLS: s.TLS.config(), ACL: (*broker.ACL)(s.ACL),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Listeners)) {
		l := s.Listeners[name]
		config.Listeners = append(config.Listeners, broker.Listener{Name: name, Listen: l.Listen, Advertise: l.Advertise, SASL: (*broker.SASL)(l.SASL), TLS: l.TLS.config()})
	}
	if s.Cluster != nil {
		config.Members, _ = s.Cluster.members()
		config.ClusterListen, config.Secret = s.Cluster.Listen, s.Cluster.Secret
	}
	return config
}

func (s *brokerSettings) Addresses() []string {
	all := []string{cmp.Or(s.Listen, defaultBootstrapServer), s.Advertise}
	for _, l := range s.Listeners {
		all = append(all, l.Listen, l.Advertise)
	}
	return all
}

func (s *brokerSettings) Check(c component.Checker) {
	if s.Cluster != nil {
		if members, wrong := s.Cluster.members(); wrong != nil {
			c.Errorf("cluster.members", `%q is no broker's id; write members = { 1 = "host:9093", ... }`, wrong[0])
		} else if len(members) == 0 {
			c.Errorf("cluster.members", "members must list this broker at least")
		}
	}
	s.TLS.check(c, "tls.", cmp.Or(s.Advertise, s.Listen, defaultBootstrapServer))
	for name, l := range s.Listeners {
		l.TLS.check(c, "listener."+name+".tls.", cmp.Or(l.Advertise, l.Listen))
	}
	s.config().Check(func(attribute, message string, warning bool) {
		if !warning {
			c.Errorf(attribute, "%s", message)
		} else if !undecoded.Any(c, s.accessBehind(attribute)...) {
			c.Warnf(attribute, "%s", message)
		}
	})
}

func (s *brokerSettings) Open(env component.Env) (pipelines.Broker, error) {
	config := s.config()
	config.DataDir, config.Logger = env.StateDir, env.Log
	if config.MinFreeSpace == nil {
		_, total, err := durable.Space(filepath.Dir(env.StateDir))
		if err != nil {
			return nil, err
		}
		config.MinFreeSpace = new(durable.DefaultFloor(total))
	}
	gcpace.ExpectBroker()
	started, err := broker.Start(config)
	return runningBroker{started, *config.MinFreeSpace}, err
}

type runningBroker struct {
	*broker.Broker
	minFreeSpace int64
}

func (b runningBroker) ReservedBytes() int64 { return b.minFreeSpace }
