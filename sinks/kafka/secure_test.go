package kafka_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/kafka"
)

var deliveries = []string{"at_least_once", "exactly_once"}

// startBeside starts a sink that sends to b: as to its bundled broker, unless the settings hold a login.
func startBeside(t *testing.T, b *guardtest.Broker, delivery, settings string) *shipper {
	env, channelEnv := componenttest.Env(t), componenttest.Env(t)
	channelEnv.ExactlyOnce = delivery == "exactly_once"
	channel, err := componenttest.Channel(t, wal.Type(), "").Open(channelEnv)
	must(t, err)
	t.Cleanup(func() { _ = channel.Close() })
	s := &shipper{Channel: channel, cluster: &cluster{t: t}, status: env.Status, draining: make(chan struct{}), ended: make(chan error, 1)}
	env.Broker, env.DialBroker, env.DeadLetters, env.Journal = b.Addr(), b.Dial, letterBox{s}, channel.(component.Journal)
	opener := componenttest.Sink(t, kafka.Type(), fmt.Sprintf("brokers = [%q]\ntopic = %q\ndelivery = %q\n%s", b.Addr(), topic, delivery, settings))
	if !strings.Contains(settings, "sasl") {
		kafka.UseBundledBroker(opener)
	}
	s.sink, err = opener.Open(env)
	must(t, err)
	s.run()
	return s
}

func (s *shipper) expectAt(b *guardtest.Broker, want []string) {
	s.t.Helper()
	s.drain()
	if got := b.Read(topic, len(want)); !slices.Equal(got, want) || len(s.letters) > 0 {
		s.t.Errorf("the topic holds %d records, want %d; the dead letters are for %q", len(got), len(want), s.reasons)
	}
}

func loggingIn(mechanism string) string {
	return fmt.Sprintf("sasl {\nmechanism = %q\nusername = %q\npassword = %q\n}\n", mechanism, guardtest.User, guardtest.Password+"\n")
}

func TestEventsAreHeldUntilTheCertificateAndThenThePasswordAreRight(t *testing.T) {
	t.Parallel()
	for _, delivery := range deliveries {
		t.Run(delivery, func(t *testing.T) {
			t.Parallel()
			identity, _ := componenttest.Identity(t)
			authority, _ := componenttest.Identity(t)
			b := guardtest.Start(t, broker.Config{SASL: &broker.SASL{}, TLS: &broker.TLS{CertFile: string(identity)}})
			s := startBeside(t, b, delivery, loggingIn("scram-sha-256")+fmt.Sprintf("tls { ca_file = %q }", authority))
			lines := numbered(100, 20)
			s.put(lines...)
			s.awaitTrouble("certificate is not trusted")

			renewed, err := os.ReadFile(string(identity))
			must(t, err)
			must(t, os.WriteFile(string(authority), renewed, 0o600))
			s.awaitTrouble("the name or the password is wrong")

			salt := []byte("sixteen bytes ..")
			salted, err := pbkdf2.Key(sha256.New, guardtest.Password, salt, 4096, sha256.Size)
			must(t, err)
			_, err = b.Insider.Request(t.Context(), &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				{Name: guardtest.User, Mechanism: 1, Iterations: 4096, Salt: salt, SaltedPassword: salted},
			}})
			must(t, err)
			s.expectAt(b, lines)
		})
	}
}

// The rights are those that the docs list, so each must be needed, and all must be enough.
func TestEachMissingACLIsNamedAndHoldsTheEvents(t *testing.T) {
	t.Parallel()
	type right struct{ acl, trouble string }
	const onTopic = "not authorized to access this topic"
	for delivery, rights := range map[string][]right{
		"at_least_once": {{"Create Topic logs", onTopic}, {"Write Topic logs", "no ACL allows Write on the topic"}},
		"exactly_once": {
			{"Create Topic logs", onTopic}, {"Write Topic logs", onTopic}, {"Read Topic logs", onTopic},
			{"Read Group millrace-*", `on group "millrace-`}, {"Write TransactionalID millrace-*", `on transactional id "millrace-`},
		},
	} {
		for _, missing := range rights {
			t.Run(delivery+" "+missing.acl, func(t *testing.T) {
				t.Parallel()
				b := guardtest.Start(t, broker.Config{SASL: guardtest.SASL(), ACL: &broker.ACL{}})
				for _, r := range rights {
					if r != missing {
						b.Allow(r.acl)
					}
				}
				if !strings.HasPrefix(missing.acl, "Create") && delivery == "at_least_once" {
					b.Allow("Describe Topic logs") // which Write implies; without it, the lookup is refused as above
				}
				s, lines := startBeside(t, b, delivery, loggingIn("PLAIN")), numbered(100, 20)
				s.put(lines...)
				s.awaitTrouble(missing.trouble)
				b.Allow(missing.acl)
				s.expectAt(b, lines)
			})
		}
	}
}

func TestBatchesThatAnACLRefusesAreSentLater(t *testing.T) {
	t.Parallel()
	b := guardtest.Start(t, broker.Config{SASL: guardtest.SASL(), ACL: &broker.ACL{}})
	b.Allow("Create Topic logs")
	b.Allow("Describe Topic logs")
	b.Allow("Write Topic other") // which gives a producer id
	s, lines := startBeside(t, b, "at_least_once", loggingIn("PLAIN")+`batch_size = "1KiB"`), numbered(500, 20)
	s.put(lines...)
	s.awaitTrouble("not authorized to access this topic")
	b.Allow("Write Topic logs")
	s.expectAt(b, lines)
}

func TestTheBrokersOwnSinkPassesEveryGuard(t *testing.T) {
	t.Parallel()
	identity, _ := componenttest.Identity(t)
	guards := broker.Config{SASL: guardtest.SASL(), ACL: &broker.ACL{}, TLS: &broker.TLS{CertFile: string(identity)}}
	for _, delivery := range deliveries {
		for _, size := range []int32{1, 3} {
			t.Run(fmt.Sprint(delivery, size), func(t *testing.T) {
				t.Parallel()
				var b *guardtest.Broker
				if size == 1 {
					b = guardtest.Start(t, guards)
				} else {
					b = guardtest.StartCluster(t, size, guards)[0]
				}
				b.Create(topic, 3)
				agenttest.WaitFor(t, "a leader on each member", func() bool { return b.CountLeaders(topic) == int(size) })
				s, lines := startBeside(t, b, delivery, "key = event.body\nbatch_size = \"64KiB\""), numbered(2000, 1000)
				s.put(lines...)
				s.expectAt(b, lines)
			})
		}
	}
}
