// Package guarded starts the bundled broker or Apache Kafka with the same listeners, users and authorizer, for
// tests of clients that log in.
package guarded

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// The roles. Each has a user for PLAIN in the broker's settings, and one for SCRAM that the cluster stores.
const (
	Admin = "admin" // a super user
	App   = "app"   // has the rights that the test gives it
)

var roles = []string{Admin, App}

// password has characters that SCRAM's messages and properties files give a meaning.
const password = "s3cr=t, #word"

// certificateUser is the subject of the client's certificate, as Kafka writes it: an e-mail address is in hex.
const certificateUser = `1.2.840.113549.1.9.1=#160b6140622e6578616d706c65,CN=web1,OU=Ops\, East,O=Shop,C=DE,DC=example`

func clientSubject() pkix.Name {
	ia5 := func(text string) asn1.RawValue { return asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte(text)} }
	return pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: ia5("example")},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 6}, Value: "DE"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Shop"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 11}, Value: "Ops, East"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "web1"},
		{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: ia5("a@b.example")},
	}}
}

// Broker is a single broker, which stops with its test.
type Broker struct {
	// Open is a listener whose clients have every right, to prepare a test and to see its outcome.
	Open string
	// Log returns what the bundled broker has logged.
	Log func() string

	plain, scram, certified string
	server, client          identity
}

func newBroker(t *testing.T) *Broker {
	return &Broker{server: newIdentity(t, pkix.Name{CommonName: "broker"}), client: newIdentity(t, clientSubject())}
}

// Start starts the bundled broker.
func Start(t *testing.T) *Broker {
	b := newBroker(t)
	b.Open, b.plain, b.scram, b.certified = agenttest.FreeAddr(t), agenttest.FreeAddr(t), agenttest.FreeAddr(t), agenttest.FreeAddr(t)
	var users strings.Builder
	for _, role := range roles {
		fmt.Fprintf(&users, "%q = %q\n", b.Plain(role).User, password)
	}
	agent := agenttest.Start(t, agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf(`
broker {
  listen = %[1]q
  acl { super_users = ["ANONYMOUS", "admin-plain", "admin-scram"] }

  listener "plain" {
    listen = %[2]q
    sasl {
      mechanisms = ["PLAIN"]
      users = {
        %[5]s
      }
    }
  }
  listener "scram" {
    listen = %[3]q
    tls { cert_file = %[6]q }
    sasl { mechanisms = ["SCRAM-SHA-256", "SCRAM-SHA-512"] }
  }
  listener "certified" {
    listen = %[4]q
    tls {
      cert_file      = %[6]q
      client_ca_file = %[7]q
    }
  }
}`, b.Open, b.plain, b.scram, b.certified, &users, b.server.withKey, b.client.certificate)))
	agent.AwaitListener(b.Open)
	b.Log = agent.Stderr
	b.storeUsers(t)
	return b
}

// StartApache starts Apache Kafka.
func StartApache(t *testing.T) *Broker {
	b := newBroker(t)
	var users strings.Builder
	for _, role := range roles {
		fmt.Fprintf(&users, " user_%s=%q", b.Plain(role).User, password)
	}
	cluster, err := apachekafka.Start(apachekafka.Config{Listeners: []string{"SASL_PLAINTEXT", "SASL_SSL", "SSL"}, Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS;User:admin-plain;User:admin-scram",

		"listener.name.sasl_plaintext.sasl.enabled.mechanisms":  "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config":   plainModule + " required" + users.String() + ";",
		"listener.name.sasl_ssl.sasl.enabled.mechanisms":        "SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scramModule + " required;",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scramModule + " required;",

		"ssl.keystore.type":                 "PEM",
		"ssl.keystore.location":             b.server.withKey,
		"ssl.truststore.type":               "PEM",
		"ssl.truststore.location":           b.client.certificate,
		"listener.name.ssl.ssl.client.auth": "required",
	}})
	must(t, err)
	t.Cleanup(cluster.Close)
	b.Open, b.plain, b.scram, b.certified = cluster.Addr(), cluster.AddrOf("SASL_PLAINTEXT"), cluster.AddrOf("SASL_SSL"), cluster.AddrOf("SSL")
	b.storeUsers(t)
	return b
}

func (b *Broker) storeUsers(t *testing.T) {
	for _, role := range roles {
		agenttest.Output(t, password, "users", "--set", b.SCRAM(role).User, "--bootstrap-server", b.Open)
	}
	b.SCRAM(roles[len(roles)-1]).Await(t)
}

// Allow adds ACLs for a user, given as the flags of `agent acls`.
func (b *Broker) Allow(t *testing.T, user string, flags ...string) {
	t.Helper()
	agenttest.Output(t, "", append([]string{"acls", "--bootstrap-server", b.Open, "--add", "--allow-principal", "User:" + user}, flags...)...)
}

// Plain is a login with PLAIN, without TLS.
func (b *Broker) Plain(role string) Login {
	return Login{Addr: b.plain, Protocol: "SASL_PLAINTEXT", Mechanism: "PLAIN", User: role + "-plain", Password: password}
}

// SCRAM is a login with SCRAM-SHA-512 over TLS.
func (b *Broker) SCRAM(role string) Login {
	return Login{Addr: b.scram, Protocol: "SASL_SSL", Mechanism: "SCRAM-SHA-512", User: role + "-scram", Password: password, CAFile: b.server.certificate}
}

// Certified is a login with a certificate whose subject has several parts.
func (b *Broker) Certified() Login {
	return Login{Addr: b.certified, Protocol: "SSL", User: certificateUser, CAFile: b.server.certificate, KeyFile: b.client.withKey}
}

// EachWay runs a subtest with Plain, and one with SCRAM.
func (b *Broker) EachWay(t *testing.T, test func(t *testing.T, as func(role string) Login)) {
	t.Run("PLAIN", func(t *testing.T) { test(t, b.Plain) })
	t.Run("SCRAM over TLS", func(t *testing.T) { test(t, b.SCRAM) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
