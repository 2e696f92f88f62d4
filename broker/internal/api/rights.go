package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
)

const (
	toRead            = kmsg.ACLOperationRead
	toWrite           = kmsg.ACLOperationWrite
	toCreate          = kmsg.ACLOperationCreate
	toDelete          = kmsg.ACLOperationDelete
	toAlter           = kmsg.ACLOperationAlter
	toDescribe        = kmsg.ACLOperationDescribe
	toDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	toAlterConfigs    = kmsg.ACLOperationAlterConfigs
	toActAsBroker     = kmsg.ACLOperationClusterAction
	toWriteOnce       = kmsg.ACLOperationIdempotentWrite
)

// guarded is a resource that ACLs can be about.
type guarded struct {
	kind kmsg.ACLResourceType
	name string
}

var theCluster = guarded{kmsg.ACLResourceTypeCluster, acl.ClusterName}

func theTopic(name string) guarded     { return guarded{kmsg.ACLResourceTypeTopic, name} }
func theGroup(name string) guarded     { return guarded{kmsg.ACLResourceTypeGroup, name} }
func theTransaction(id string) guarded { return guarded{kmsg.ACLResourceTypeTransactionalId, id} }

var denials = map[kmsg.ACLResourceType]*kerr.Error{
	kmsg.ACLResourceTypeCluster:         kerr.ClusterAuthorizationFailed,
	kmsg.ACLResourceTypeTopic:           kerr.TopicAuthorizationFailed,
	kmsg.ACLResourceTypeGroup:           kerr.GroupAuthorizationFailed,
	kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed,
}

var operations = map[kmsg.ACLResourceType][]kmsg.ACLOperation{
	kmsg.ACLResourceTypeCluster: {toCreate, toAlter, toDescribe, toDescribeConfigs, toAlterConfigs, toActAsBroker, toWriteOnce},
	kmsg.ACLResourceTypeTopic:   {toRead, toWrite, toCreate, toDelete, toAlter, toDescribe, toDescribeConfigs, toAlterConfigs},
	kmsg.ACLResourceTypeGroup:   {toRead, toDelete, toDescribe, toDescribeConfigs, toAlterConfigs},
}

// allowed is for leaving things out of a reply, which is no denial to log.
func (s *session) allowed(op kmsg.ACLOperation, what guarded) bool {
	return s.policy == nil || s.policy.Allows(s.Controller.Image().ACLs, s.caller, op, what.kind, what.name)
}

// need returns Kafka's refusal unless the caller has the right. Ask before looking whether the resource exists.
func (s *session) need(op kmsg.ACLOperation, what guarded) error {
	if s.allowed(op, what) {
		return nil
	}
	err := refusal.New(denials[what.kind], "Authorization failed: %.300q lacks the right to %s the %s %.300q", s.caller.Principal, op, what.kind, what.name)
	s.Denials.Add(1)
	if s.denialLog.Allow() {
		s.Logger.Warn("denied a request", "client", s.caller.Host, "reason", err)
	}
	return err
}

// needCreate accepts the right on the cluster or on the topic.
func (s *session) needCreate(topic string) error {
	if s.allowed(toCreate, theCluster) {
		return nil
	}
	return s.need(toCreate, theTopic(topic))
}

// rightsOn returns the protocol's "authorized operations": one bit for each.
func (s *session) rightsOn(what guarded) (bits int32) {
	for _, op := range operations[what.kind] {
		if s.allowed(op, what) {
			bits |= 1 << op
		}
	}
	return bits
}

// clusterRights are shown only to those who may describe the cluster.
func (s *session) clusterRights() int32 {
	if !s.allowed(toDescribe, theCluster) {
		return 0
	}
	return s.rightsOn(theCluster)
}

// replicaFor is Replicas.Get for a caller who has the right on the topic.
func (s *session) replicaFor(op kmsg.ACLOperation, topic string, index int32) (*replica.Replica, error) {
	if err := s.need(op, theTopic(topic)); err != nil {
		return nil, err
	}
	return s.Replicas.Get(topic, index)
}
