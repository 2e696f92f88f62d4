package kafkaserver

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const addCluster = "this file does not name the other brokers, so this one runs alone; for a cluster, add the block that docs/cluster.md shows"

// omitCopiesWithoutBrokers leaves out the counts of copies that the result's brokers can't hold. With those, no topic could be
// made or written to.
func (s *server) omitCopiesWithoutBrokers() {
	for _, v := range s.Matching("default.replication.factor offsets.topic.replication.factor transaction.state.log.replication.factor min.insync.replicas") {
		if copies, err := strconv.Atoi(v.Text); err == nil && copies > s.members {
			v.Warnf("left out, as it takes %d brokers and the result has %d; add it to config once the cluster block names enough", copies, s.members)
		}
	}
}

// cluster makes members of the quorum's voters, where this broker is one. listen is its controller listener's address.
func (s *server) cluster(listen string) {
	roles, voters := s.Take("process.roles"), s.Take("controller.quorum.voters", "controller.quorum.bootstrap.servers")
	if roles.IsSet() && !slices.Contains(commaList(strings.ToLower(roles.Text)), "broker") {
		roles.Problemf("every member is a broker, and they elect the controller among them; import the brokers' files instead")
	} else if roles.IsSet() {
		roles.Notef("every member is a broker, and may be the controller")
	}
	var members []draft.Field
	for _, voter := range commaList(voters.Text) {
		if id, address, found := strings.Cut(voter, "@"); found {
			members = append(members, draft.Field{Name: id, Value: draft.Quote(address)})
		}
	}
	own := slices.IndexFunc(members, func(f draft.Field) bool { return f.Name == strconv.FormatInt(s.id, 10) })
	switch zookeeper := s.Take("zookeeper.connect"); {
	case zookeeper.IsSet():
		zookeeper.Warnf("there is no ZooKeeper, and %s", addCluster)
		if voters.IsSet() {
			voters.Notef("the broker is not among them")
		}
	case own >= 0 && len(members) > 1:
		block := s.Block.Add("cluster").Anchor(voters).Set("members", draft.Object(members...))
		if listen != "" && draft.Quote(listen) != members[own].Value {
			block.Set("listen", draft.Quote(listen))
		}
		s.members = len(members)
		block.Set("secret", `env("CLUSTER_SECRET")`)
		voters.Warnf("put the same secret in the environment variable CLUSTER_SECRET on all members, and add the brokers that don't vote")
	case len(commaList(voters.Text)) == 1 && listen != "":
		voters.Notef("a cluster of one needs no second port")
	case voters.IsSet():
		voters.Warnf("%s", addCluster)
	}
}
