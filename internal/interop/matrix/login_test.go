//go:build interop

package matrix_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/interop/guarded"
	"github.com/millrace/millrace/internal/interop/matrix"
	"github.com/millrace/millrace/internal/testrig"
)

// loginClient is the part of a matrix.Client that these tests use.
type loginClient interface {
	Produce(ctx context.Context, addr, topic, codec string, records []matrix.Record) error
	Consume(ctx context.Context, as matrix.Membership, deliver func(matrix.Delivery)) error
}

// refusals are a client's own words for each failure.
type refusals struct {
	password, topic, group, authority string
	// awaitsHiddenTopic is set if the client takes a topic that it may not describe for one that is yet to come.
	awaitsHiddenTopic bool
}

func TestKcatLogsIn(t *testing.T) {
	must(t, testrig.Require("kcat", "kcat"))
	logIn(t, func(t *testing.T, l guarded.Login) loginClient {
		return kcat{guarded.SettingsFile(t, map[string]string{
			"security.protocol": l.Protocol, "sasl.mechanism": l.Mechanism, "sasl.username": l.User, "sasl.password": l.Password,
			"ssl.ca.location": l.CAFile,
		})}
	}, refusals{
		password: "SASL authentication error", authority: "certificate verify failed",
		topic: "Broker: Topic authorization failed", group: "FindCoordinator response error: Authorization failed",
	})
}

func TestJavaLogsIn(t *testing.T) {
	t.Parallel()
	java := installJava(t, "4.4.0")
	logIn(t, func(t *testing.T, l guarded.Login) loginClient { return java.with(l.JavaFile(t)) }, refusals{
		password: "SaslAuthenticationException", authority: "SslAuthenticationException",
		topic: "TopicAuthorizationException", group: "GroupAuthorizationException",
	})
}

// kafka-python uses the first SASL handshake, in which a broker can refuse only by closing the connection.
func TestKafkaPythonLogsIn(t *testing.T) {
	t.Parallel()
	python := debiansKafkaPython(t)
	logIn(t, func(t *testing.T, l guarded.Login) loginClient {
		return python.with(guarded.SettingsFile(t, map[string]string{
			"security_protocol": l.Protocol, "sasl_mechanism": l.Mechanism, "sasl_plain_username": l.User, "sasl_plain_password": l.Password,
			"ssl_cafile": l.CAFile,
		}))
	}, refusals{
		password: "NoBrokersAvailable", authority: "CERTIFICATE_VERIFY_FAILED",
		topic: "TopicAuthorizationFailedError", group: "GroupAuthorizationFailedError", awaitsHiddenTopic: true,
	})
}

func logIn(t *testing.T, connect func(*testing.T, guarded.Login) loginClient, want refusals) {
	b := guarded.Start(t)
	agenttest.CreateTopic(t, b.Open, "hidden", 1, 1, nil)
	agenttest.CreateTopic(t, b.Open, "read-only", 1, 1, nil)
	b.Allow(t, "*", "--topic", "read-only", "--operation", "Read")
	records := []matrix.Record{{Key: "a", Value: "first"}, {Key: "b", Value: "日志 line"}}
	produce := func(t *testing.T, l guarded.Login, topic string) error {
		return connect(t, l).Produce(t.Context(), l.Addr, topic, "none", records)
	}
	consume := func(t *testing.T, l guarded.Login, topic, group string) ([]matrix.Record, error) {
		return consumeSome(t, connect(t, l), matrix.Membership{Addr: l.Addr, Topic: topic, Group: group}, len(records))
	}
	b.EachWay(t, func(t *testing.T, as func(string) guarded.Login) {
		app := as(guarded.App)
		name := app.User // of the topic and the group
		agenttest.CreateTopic(t, b.Open, name, 1, 1, nil)
		b.Allow(t, app.User, "--topic", name, "--operation", "Write", "--operation", "Read")
		b.Allow(t, app.User, "--group", name, "--operation", "Read")

		must(t, produce(t, app, name))
		got, err := consume(t, app, name, name)
		must(t, err)
		if !slices.Equal(got, records) {
			t.Errorf("it consumed %q, want %q", got, records)
		}

		expectError(t, "a wrong password", produce(t, app.WithWrongPassword(), name), want.password)
		agenttest.WaitFor(t, "the broker to log the failed login", func() bool {
			return strings.Contains(b.Log(), `the login of \"`+app.User+`\" failed`)
		})
		expectError(t, "no right to write", produce(t, app, "read-only"), want.topic)
		if !want.awaitsHiddenTopic {
			expectError(t, "no right to the topic", produce(t, app, "hidden"), want.topic)
		}
		_, err = consume(t, app, name, "another")
		expectError(t, "no right to the group", err, want.group)
		if app.CAFile != "" {
			expectError(t, "another authority", produce(t, app.WithWrongAuthority(t), name), want.authority)
		}
		for topic, count := range map[string]int{name: len(records), "read-only": 0, "hidden": 0} {
			if stored := agenttest.CountRecords(t, b.Open, topic); stored != count {
				t.Errorf("%s holds %d records, want %d", topic, stored, count)
			}
		}
	})
}

// consumeSome leaves the group once it has count records.
func consumeSome(t *testing.T, client loginClient, as matrix.Membership, count int) (got []matrix.Record, err error) {
	ctx, leave := context.WithTimeout(t.Context(), agenttest.Patience)
	defer leave()
	err = client.Consume(ctx, as, func(d matrix.Delivery) {
		if got = append(got, d.Record); len(got) == count {
			leave()
		}
	})
	return got, err
}

func expectError(t *testing.T, cause string, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("with %s, want %q in the error: %v", cause, want, err)
	}
}
