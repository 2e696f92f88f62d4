package broker_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	guardedTopic = "guarded-topic"
	guardedGroup = "guarded-group"
	guardedID    = "guarded-id"
)

// demand is a request, and the rights that Kafka asks for it. Without them it is refused or, if it lists
// things, it leaves out the name in hides.
type demand struct {
	request kmsg.Request
	rights  []right
	hides   string
}

// public are the APIs that need no right. DescribeCluster tells what Metadata tells everybody: where the brokers are.
var public = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeCluster}

func demands(t *testing.T) []demand {
	const read, write, remove, alter, describe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe
	topic := func(op kmsg.ACLOperation) right { return onTopic(op, guardedTopic) }
	group := func(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeGroup, guardedGroup} }
	id := func(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeTransactionalId, guardedID} }
	cluster := func(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeCluster, "kafka-cluster"} }
	needs := func(request kmsg.Request, rights ...right) demand { return demand{request, rights, ""} }
	lists := func(request kmsg.Request, hides string, rights ...right) demand {
		return demand{request, rights, hides}
	}
	m, p := &member{group: guardedGroup, topic: guardedTopic, id: "unknown", generation: 9}, &txnProducer{name: guardedID, id: 987654, timeoutMs: 1000}
	transactional := produceRequest(guardedTopic, batch("intruder").InTransaction(p.id, 0, 0).Bytes())
	transactional.TransactionID = new(guardedID)
	first := []int32{0}
	return []demand{
		needs(produceRequest(guardedTopic, batch("intruder").Bytes()), topic(write)),
		needs(transactional, id(write), topic(write)),
		needs(fetchRequest(guardedTopic, 0), topic(read)),
		needs(listOffsetsRequest(guardedTopic, latest), topic(describe)),
		needs(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(guardedTopic)}}}, topic(describe)),
		needs(&kmsg.MetadataRequest{AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("automatic")}}},
			onTopic(describe, "automatic"), onTopic(kmsg.ACLOperationCreate, "automatic")),
		lists(&kmsg.MetadataRequest{}, guardedTopic, topic(describe)),
		needs(m.commitRequest(5), group(read), topic(read)),
		needs(&kmsg.OffsetFetchRequest{
			Group: guardedGroup, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: guardedTopic, Partitions: first}},
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: guardedGroup, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: guardedTopic, Partitions: first}}}},
		}, group(describe), topic(describe)),
		lists(&kmsg.OffsetFetchRequest{Group: guardedGroup, Groups: []kmsg.OffsetFetchRequestGroup{{Group: guardedGroup}}}, guardedTopic, group(describe), topic(describe)),
		needs(&kmsg.FindCoordinatorRequest{CoordinatorKey: guardedGroup, CoordinatorKeys: []string{guardedGroup}}, group(describe)),
		needs(&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: guardedID, CoordinatorKeys: []string{guardedID}}, id(describe)),
		needs(m.joinRequest(), group(read)),
		needs(&kmsg.HeartbeatRequest{Group: guardedGroup, MemberID: m.id}, group(read)),
		needs(&kmsg.LeaveGroupRequest{Group: guardedGroup, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}, group(read)),
		needs(&kmsg.SyncGroupRequest{Group: guardedGroup, MemberID: m.id, ProtocolType: new("consumer"), Protocol: new("range")}, group(read)),
		needs(&kmsg.DescribeGroupsRequest{Groups: []string{guardedGroup}}, group(describe)),
		lists(&kmsg.ListGroupsRequest{}, guardedGroup, group(describe)),
		lists(&kmsg.ListGroupsRequest{}, guardedGroup, cluster(describe)),
		needs(&kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{newTopic("new", 1)}}, onTopic(kmsg.ACLOperationCreate, "new")),
		needs(&kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{newTopic("newer", 1)}}, cluster(kmsg.ACLOperationCreate)),
		needs(&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}, topic(write)),
		needs(&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}, cluster(kmsg.ACLOperationIdempotentWrite)),
		needs(p.initRequest(), id(write)),
		needs(&kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: guardedTopic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}, topic(describe)),
		needs(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerID: p.id, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "absent", Partitions: first}}},
		}}, cluster(alter)),
		needs(&kmsg.TxnOffsetCommitRequest{TransactionalID: guardedID, Group: guardedGroup, ProducerID: p.id, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: guardedTopic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 5}}},
		}}, id(write), group(read), topic(read)),
		needs(p.addRequest(guardedTopic), id(write), topic(write)),
		needs(&kmsg.AddOffsetsToTxnRequest{TransactionalID: guardedID, ProducerID: p.id, Group: guardedGroup}, id(write), group(read)),
		needs(p.endRequest(true), id(write)),
		needs(allACLs(), cluster(describe)),
		needs(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{topic(read).to("friend")}}, cluster(alter)),
		needs(revocation("friend"), cluster(alter)),
		needs(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: guardedTopic}}},
			topic(kmsg.ACLOperationDescribeConfigs)),
		needs(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}},
			cluster(kmsg.ACLOperationDescribeConfigs)),
		needs(replaceRequest(ofTopic(guardedTopic), "retention.ms=-1"), topic(kmsg.ACLOperationAlterConfigs)),
		needs(incrementalRequest(ofTopic(guardedTopic), "retention.ms=-1"), topic(kmsg.ACLOperationAlterConfigs)),
		needs(incrementalRequest(ofBroker(""), "log.retention.ms=-1"), cluster(kmsg.ACLOperationAlterConfigs)),
		lists(&kmsg.DescribeLogDirsRequest{}, guardedTopic, cluster(describe)),
		needs(&kmsg.CreatePartitionsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: guardedTopic, Count: 2}}}, topic(alter)),
		needs(&kmsg.ElectLeadersRequest{TimeoutMillis: 10_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: guardedTopic, Partitions: first}}}, cluster(alter)),
		needs(&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: guardedTopic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}}},
		}}, cluster(alter)),
		needs(&kmsg.ListPartitionReassignmentsRequest{}, cluster(describe)),
		needs(&kmsg.DescribeClientQuotasRequest{}, cluster(kmsg.ACLOperationDescribeConfigs)),
		needs(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "friend"}}}, cluster(describe)),
		needs(storeUser(t, "friend", "secret", 1), cluster(alter)),
		needs(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: guardedTopic, Partitions: first}}}, topic(read)),
		needs(&kmsg.UnregisterBrokerRequest{BrokerID: 99}, cluster(alter)),
		needs(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{guardedID}}, id(describe)),
		lists(&kmsg.ListTransactionsRequest{DurationFilterMillis: -1}, guardedID, id(describe)),
		// These come last, since they destroy what the others look at.
		needs(&kmsg.OffsetDeleteRequest{Group: guardedGroup, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: guardedTopic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
		}}, group(remove), topic(read)),
		needs(&kmsg.DeleteGroupsRequest{Groups: []string{guardedGroup}}, group(remove)),
		needs(&kmsg.DeleteRecordsRequest{TimeoutMillis: 10_000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: guardedTopic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
		}}, topic(remove)),
		needs(&kmsg.DeleteTopicsRequest{TimeoutMillis: 10_000, TopicNames: []string{guardedTopic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new(guardedTopic)}}}, topic(remove)),
	}
}

// userFor names the user who has all of a demand's rights but the one at lacking.
func userFor(demand, lacking int) string { return fmt.Sprintf("u%dx%d", demand, lacking) }

// allBut gives every other right on the resource, so that a check of the wrong one shows. Nobody gets to act as a broker.
func (r right) allBut(user string) []kmsg.CreateACLsRequestCreation {
	everything, denial, asBroker := r.to(user), r.to(user), r.to(user)
	everything.Operation, asBroker.Operation = kmsg.ACLOperationAll, kmsg.ACLOperationClusterAction
	denial.PermissionType, asBroker.PermissionType = kmsg.ACLPermissionTypeDeny, kmsg.ACLPermissionTypeDeny
	return []kmsg.CreateACLsRequestCreation{everything, denial, asBroker}
}

func demandUsers(t *testing.T) []string {
	users := []string{"nobody"}
	for i, d := range demands(t) {
		for lacking := range len(d.rights) + 1 {
			users = append(users, userFor(i, lacking))
		}
	}
	return users
}

var denialCodes = map[kmsg.ACLResourceType]int16{
	kmsg.ACLResourceTypeTopic: kerr.TopicAuthorizationFailed.Code, kmsg.ACLResourceTypeGroup: kerr.GroupAuthorizationFailed.Code,
	kmsg.ACLResourceTypeCluster: kerr.ClusterAuthorizationFailed.Code, kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed.Code,
}

// denies reports whether the reply has a code of authorization's, or lacks what it must hide.
func (d demand) denies(resp kmsg.Response) bool {
	if d.hides != "" {
		return !bytes.Contains(resp.AppendTo(nil), []byte(d.hides))
	}
	return slices.ContainsFunc(errorCodes(resp), func(code int16) bool {
		return slices.Contains(slices.Collect(maps.Values(denialCodes)), code)
	})
}

// apiTable returns what our broker serves.
func apiTable(t *testing.T) map[kmsg.Key]kmsg.ApiVersionsResponseApiKey {
	table := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range start(t).ask(&kmsg.ApiVersionsRequest{Version: 3}).(*kmsg.ApiVersionsResponse).ApiKeys {
		table[kmsg.Key(api.ApiKey)] = api
	}
	return table
}

// furnish makes what the demands name, through a connection that may do all.
func furnish(admin *conn) *member {
	admin.create(guardedTopic)
	eventually(admin.t, "a leader", func() bool { return listed(admin.ask(listOffsetsRequest(guardedTopic, latest))).ErrorCode == 0 })
	admin.produce(guardedTopic, batch("secret"))
	m := &member{conn: admin, group: guardedGroup, topic: guardedTopic, generation: -1}
	p := &txnProducer{conn: admin, name: guardedID, timeoutMs: 600_000, id: -1, epoch: -1}
	eventually(admin.t, "the coordinators", func() bool {
		return admin.findCoordinator(guardedGroup).ErrorCode|admin.findTransactions(guardedID).ErrorCode == 0 && m.commit(1) == 0 && p.init() == 0
	})
	return m
}

func TestEveryAPIRefusesAClientThatHasNotLoggedIn(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	for key, api := range apiTable(t) {
		for version := api.MinVersion; version <= api.MaxVersion && !slices.Contains(public[:3], key); version++ {
			req, c := key.Request(), dial(t, r.broker.Addr())
			if req.SetVersion(version); version%2 == 1 { // half a login is none
				c.handshake(1, "PLAIN")
			}
			c.send(req)
			c.expectClosed()
		}
	}
}

func TestEveryAPIRefusesAUserWithoutRights(t *testing.T) {
	r, all := startWith(t, guard(newConfig(t), "nobody")), demands(t)
	m, nobody := furnish(r.as("admin")), dial(t, r.broker.Addr()).as("nobody")
	state := func() string {
		return fmt.Sprint(m.offset(), r.metadata().Topics[0].Partitions, len(r.metadata().Topics), r.countACLs())
	}
	before := state()
	for key, api := range apiTable(t) {
		covered := slices.Contains(public, key)
		for _, d := range all {
			for version := api.MinVersion; d.request.Key() == key.Int16() && version <= api.MaxVersion; version++ {
				if covered = true; key == kmsg.Produce && version < 3 {
					continue // refused for its format
				}
				d.request.SetVersion(version)
				if resp := nobody.ask(d.request); !d.denies(resp) || bytes.Contains(resp.AppendTo(nil), []byte("secret")) {
					t.Errorf("%s v%d is answered: %+v", key.Name(), version, resp)
				}
			}
		}
		if !covered {
			t.Errorf("%s is served, and demands does not say which rights it needs", key.Name())
		}
	}
	equal(t, "the state", state(), before)
	r.expectLog(guardedTopic, "0:secret")
	equal(t, "a denial is logged", r.log.has(`\"User:nobody\" lacks the right to`), true)
}

func TestEachAPINeedsKafkasRights(t *testing.T) {
	expectRights(t, startWith(t, guard(newConfig(t), demandUsers(t)...)).broker.Addr())
}

// expectRights checks that each demand's rights are all needed, and suffice. With the interop tag, Apache Kafka must agree.
func expectRights(t *testing.T, addr string) {
	admin, all, table := dial(t, addr).as("admin"), demands(t), apiTable(t)
	furnish(admin)
	var creations []kmsg.CreateACLsRequestCreation
	for i, d := range all {
		for j, r := range d.rights {
			for lacking := range len(d.rights) + 1 {
				if lacking != j {
					creations = append(creations, r.to(userFor(i, lacking)))
				} else {
					creations = append(creations, r.allBut(userFor(i, lacking))...)
				}
			}
		}
	}
	admin.grant(creations...)
	eventually(t, "the ACLs to hold", func() bool { return admin.countACLs() == len(creations) })
	for i, d := range all {
		key := kmsg.Key(d.request.Key())
		d.request.SetVersion(table[key].MaxVersion)
		t.Run(key.Name(), func(t *testing.T) {
			for lacking, r := range d.rights {
				resp := dial(t, addr).as(userFor(i, lacking)).ask(d.request)
				hasAlternative := key == kmsg.InitProducerID || key == kmsg.CreateTopics // the code is then that of the other right
				if !d.denies(resp) || d.hides == "" && !hasAlternative && errorCodes(resp)[0] != denialCodes[r.kind] {
					t.Errorf("without %s on the %s: %+v", r.op, r.kind, resp)
				}
			}
			if resp := dial(t, addr).as(userFor(i, len(d.rights))).ask(d.request); d.denies(resp) {
				t.Errorf("with every right: %+v", resp)
			}
		})
	}
}
