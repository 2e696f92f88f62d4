package broker_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/componenttest"
)

func dialTLS(t *testing.T, addr string, server tls.Certificate, own ...tls.Certificate) (*conn, error) {
	c := dial(t, addr)
	secured := tls.Client(c.Conn, &tls.Config{ServerName: "127.0.0.1", RootCAs: componenttest.Trusting(server), Certificates: own})
	c.Conn = secured
	return c, secured.Handshake()
}

func TestARenewedCertificateServesWithoutARestart(t *testing.T) {
	file, first := componenttest.Identity(t)
	renewal, second := componenttest.Identity(t)
	config := newConfig(t)
	config.TLS = &broker.TLS{CertFile: string(file)}
	r := startWith(t, config)
	old, err := dialTLS(t, r.broker.Addr(), first)
	must(t, err)
	old.create("logs")

	must(t, os.WriteFile(string(file), []byte("half written"), 0o600))
	_, err = dialTLS(t, r.broker.Addr(), first)
	must(t, err)
	equal(t, "the bad file is reported", r.log.has("the earlier ones still serve"), true)

	must(t, os.Rename(string(renewal), string(file)))
	renewed, err := dialTLS(t, r.broker.Addr(), second)
	must(t, err)
	old.produce("logs", batch(padded("large", 500_000)))
	renewed.expectLog("logs", "0:large...")

	early, third := componenttest.IdentityOf(t, &x509.Certificate{NotBefore: time.Now().Add(time.Hour / 2)})
	must(t, os.Rename(string(early), string(file)))
	_, err = dialTLS(t, r.broker.Addr(), third)
	equal(t, "one that clients refuse is reported", err != nil && r.log.has("is not valid now"), true)

	r.send(&kmsg.ApiVersionsRequest{})
	r.expectClosed()
	equal(t, "a client without TLS is reported", r.log.has("does not look like a TLS handshake"), true)
}

func TestAClientsCertificateNamesItsUser(t *testing.T) {
	serverFile, server := componenttest.Identity(t)
	// The order is not the one in which crypto/x509 would write these.
	subject := pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
		{Type: []int{2, 5, 4, 3}, Value: "shipper"}, {Type: []int{2, 5, 4, 10}, Value: "Logs, Inc"},
	}}
	clientFile, client := componenttest.IdentityOf(t, &x509.Certificate{Subject: subject})
	_, foreign := componenttest.IdentityOf(t, &x509.Certificate{Subject: subject})
	for principal, user := range map[string]string{"": `O=Logs\, Inc,CN=shipper`, "common_name": "shipper"} {
		config := newConfig(t)
		config.TLS = &broker.TLS{CertFile: string(serverFile), ClientCAFile: string(clientFile), Principal: principal}
		config.ACL = &broker.ACL{SuperUsers: []string{user}}
		addr := startWith(t, config).broker.Addr()
		c, err := dialTLS(t, addr, server, client)
		must(t, err)
		c.create("logs")
		for _, shown := range [][]tls.Certificate{nil, {foreign}} {
			if c, err := dialTLS(t, addr, server, shown...); err == nil { // TLS 1.3 tells the client only afterwards
				c.expectClosed()
			}
		}
	}
}

func TestEachListenerHasItsOwnAddressesAndGuards(t *testing.T) {
	c := planCluster(t, 3)
	for id, config := range c.configs {
		config.ACL = &broker.ACL{SuperUsers: []string{"ANONYMOUS"}}
		if id < 3 {
			config.Listeners = []broker.Listener{{Name: "outer", Listen: freeAddr(t), Advertise: fmt.Sprintf("nat.example:%d", id), SASL: guard(config, "guest").SASL}}
		}
		c.configs[id] = config
	}
	c.start(all...)
	c.createOn("near", []int32{2})
	c.createOn("far", []int32{3})
	c.createOn("hidden", []int32{1})
	group := right{kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "*"}
	c.running[3].grant(onTopic(kmsg.ACLOperationRead, "near").to("guest"), onTopic(kmsg.ACLOperationRead, "far").to("guest"), group.to("guest"))

	guest := dial(t, c.configs[1].Listeners[0].Listen).as("guest")
	eventually(t, "the ACLs to spread", func() bool { return len(guest.metadata().Topics) == 2 })
	equal(t, "the brokers", fmt.Sprint(addresses(guest.metadata())), "[nat.example:1 nat.example:2]")
	equal(t, "the main listener's", fmt.Sprint(addresses(c.any().metadata())), fmt.Sprint([]string{c.configs[1].Listen, c.configs[2].Listen, c.configs[3].Listen}))
	equal(t, "a leader that has the listener", guest.describe("near", false).Partitions[0].Leader, 2)
	expectCode(t, "a leader that lacks it", guest.describe("far", false).Partitions[0].ErrorCode, kerr.ListenerNotFound)
	for version, want := range map[int16]*kerr.Error{5: kerr.LeaderNotAvailable, 6: kerr.ListenerNotFound} {
		far := guest.ask(&kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: new("far")}}}).(*kmsg.MetadataResponse)
		expectCode(t, fmt.Sprint("the same in version ", version), far.Topics[0].Partitions[0].ErrorCode, want)
	}
	number := 0
	eventually(t, "a coordinator on the listener", func() bool {
		number++
		return guest.findCoordinator(fmt.Sprint(number)).Host == "nat.example"
	})

	byID := guest.ask(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: c.any().describe("hidden", false).TopicID}}}).(*kmsg.MetadataResponse).Topics[0]
	expectCode(t, "a hidden topic's id", byID.ErrorCode, kerr.TopicAuthorizationFailed)
	equal(t, "its name", byID.Topic, nil)
	expectCode(t, "a topic that does not exist", guest.describe("absent", false).ErrorCode, kerr.TopicAuthorizationFailed)
	rights := guest.ask(&kmsg.MetadataRequest{Version: 12, IncludeTopicAuthorizedOperations: true}).(*kmsg.MetadataResponse).Topics[0].AuthorizedOperations
	equal(t, "the authorized operations", rights, 1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationDescribe)

	equal(t, "the revoked ACLs", len(c.running[2].ask(revocation("guest")).(*kmsg.DeleteACLsResponse).Results[0].MatchingACLs), 3)
	eventually(t, "an open connection to lose its rights", func() bool { return len(guest.metadata().Topics) == 0 })
}

func addresses(resp *kmsg.MetadataResponse) (all []string) {
	for _, b := range resp.Brokers {
		all = append(all, fmt.Sprintf("%s:%d", b.Host, b.Port))
	}
	return all
}

func TestACLsAreRefusedWhereTheyWouldNotHold(t *testing.T) {
	read := onTopic(kmsg.ACLOperationRead, "logs").to("guest")
	expectCode(t, "an ACL on an open broker", start(t).tryGrant(read)[0], kerr.SecurityDisabled)
	byName := read
	byName.Host = "web1"
	admin := startWith(t, guard(newConfig(t))).as("admin")
	expectCode(t, "a host's name", admin.tryGrant(byName, read, read)[0], kerr.InvalidRequest)
	equal(t, "the ACLs", admin.countACLs(), 1)
}

func TestAMemberThatWasAwayServesOnlyWithTheLatestACLs(t *testing.T) {
	c := planCluster(t, 3)
	for id, config := range c.configs {
		config.ACL = &broker.ACL{SuperUsers: []string{"ANONYMOUS"}, AllowIfNoACL: true}
		config.Listeners = []broker.Listener{{Name: "outer", Listen: freeAddr(t), SASL: guard(config, "guest").SASL}}
		c.configs[id] = config
	}
	c.start(all...)
	c.createOn("logs", []int32{1})
	c.stop(3)
	c.running[1].grant(onTopic(kmsg.ACLOperationRead, "logs").to("other"))
	c.running[3] = launch(t, c.configs[3])
	eventually(t, "the first answer", func() bool {
		probe := dial(t, c.configs[3].Listeners[0].Listen)
		probe.send(&kmsg.ApiVersionsRequest{})
		_, err := probe.Read(make([]byte, 1))
		return err == nil
	})
	guest := dial(t, c.configs[3].Listeners[0].Listen).as("guest")
	expectCode(t, "a topic that was closed meanwhile", guest.describe("logs", false).ErrorCode, kerr.TopicAuthorizationFailed)
}

func TestABrokerThatIgnoresStoredACLsSaysSo(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	r.as("admin").grant(onTopic(kmsg.ACLOperationRead, "logs").to("guest"))
	r.config.ACL = nil
	equal(t, "the warning", r.restart().log.has("does not enforce them"), true)
}

func TestConnectionsFromOneAddressAreLimited(t *testing.T) {
	r := start(t, "max.connections.per.ip=1")
	r.metadata()
	expectTurnedAway(t, r.broker.Addr())
	equal(t, "the reason is logged", r.log.has("max.connections.per.ip are open"), true)
}
