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
type refusals struct{ password, topic, group, authority string }

func TestKcatLogsIn(t *testing.T) {
	must(t, testrig.Require("kcat", "kcat"))
	logIn(t, func(t *testing.T, l guarded.Login) loginClient {
		return kcat{guarded.SettingsFile(t, map[string]string{
			"security.protocol": l.Protocol, "sasl.mechanism": l.Mechanism, "sasl.username": l.User, "sasl.password": l.Password,
			"ssl.ca.location": l.CAFile,
		})}
	}, refusals{"SASL authentication error", "Broker: Topic authorization failed", "Broker: Group authorization failed", "certificate verify failed"})
}

func TestJavaLogsIn(t *testing.T) {
	java := installJava(t, "4.4.0")
	logIn(t, func(t *testing.T, l guarded.Login) loginClient { return java.with(l.JavaFile(t)) },
		refusals{"SaslAuthenticationException", "TopicAuthorizationException", "GroupAuthorizationException", "SslAuthenticationException"})
}

// kafka-python uses the first SASL handshake, in which a broker can refuse only by closing the connection.
func TestKafkaPythonLogsIn(t *testing.T) {
	python := debiansKafkaPython(t)
	logIn(t, func(t *testing.T, l guarded.Login) loginClient {
		return python.with(guarded.SettingsFile(t, map[string]string{
			"security_protocol": l.Protocol, "sasl_mechanism": l.Mechanism, "sasl_plain_username": l.User, "sasl_plain_password": l.Password,
			"ssl_cafile": l.CAFile,
		}))
	}, refusals{"NoBrokersAvailable", "TopicAuthorizationFailedError", "GroupAuthorizationFailedError", "CERTIFICATE_VERIFY_FAILED"})
}

func logIn(t *testing.T, connect func(*testing.T, guarded.Login) loginClient, want refusals) {
	b := guarded.Start(t)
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
			return slices.ContainsFunc(strings.Split(b.Log(), "\n"), func(line string) bool {
				return strings.Contains(line, "login") && strings.Contains(line, app.User)
			})
		})
		expectError(t, "no right to the topic", produce(t, as(guarded.Stranger), name), want.topic)
		_, err = consume(t, app, name, "another")
		expectError(t, "no right to the group", err, want.group)
		if app.CAFile != "" {
			expectError(t, "another authority", produce(t, app.WithWrongAuthority(t), name), want.authority)
		}
		if stored := agenttest.CountRecords(t, b.Open, name); stored != len(records) {
			t.Errorf("%d records are stored, want %d", stored, len(records))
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
