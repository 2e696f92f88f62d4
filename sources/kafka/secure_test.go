package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

// guardedReader returns a broker with every guard and one record, and a source for it that has not started.
func guardedReader(t *testing.T) (*guardtest.Broker, *reader) {
	identity, _ := componenttest.Identity(t)
	b := guardtest.Start(t, broker.Config{SASL: guardtest.SASL(), ACL: &broker.ACL{}, TLS: &broker.TLS{CertFile: string(identity)}})
	b.Create(topic, 1)
	must(t, b.Insider.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("one")}).FirstErr())
	r := site{t, []string{b.Addr()}}.reader()
	r.settings.SASL = &kafkaclient.SASLBlock{Mechanism: "SCRAM-SHA-512", Username: new(guardtest.User), Password: new(guardtest.Password)}
	r.settings.TLS = &kafkaclient.TLSBlock{}
	r.settings.TLS.CAFile = identity
	return b, r
}

func (r *reader) awaitTrouble(words string) {
	r.t.Helper()
	agenttest.WaitFor(r.t, "a trouble that says "+words, func() bool { return strings.Contains(fmt.Sprint(r.env.Status.Troubles()), words) })
}

// The rights are those that the docs list, so each must be needed, and all must be enough.
func TestEachMissingACLIsNamedAndAwaited(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ given, missing, trouble string }{
		{"Read Topic logs", "Read Group readers", `on group "readers"`},
		{"Read Group readers", "Read Topic logs", `topic "logs": kafka server: The client is not authorized`},
	} {
		t.Run(c.missing, func(t *testing.T) {
			t.Parallel()
			b, r := guardedReader(t)
			b.Allow(c.given)
			r.start().awaitTrouble(c.trouble)
			b.Allow(c.missing)
			r.expect("one")
			if r.stop(); strings.Contains(r.Log(), "not committed") {
				t.Error("the offsets were not committed")
			}
		})
	}
}

func TestAWrongPasswordIsNamed(t *testing.T) {
	t.Parallel()
	_, r := guardedReader(t)
	r.settings.SASL.Password = new("hunter2")
	r.start().awaitTrouble("the name or the password is wrong")
}

func TestTheBrokersOwnSourcePassesEveryGuard(t *testing.T) {
	t.Parallel()
	b, r := guardedReader(t)
	r.settings.Endpoint, r.env.Broker, r.env.DialBroker = kafkaclient.Endpoint{}, b.Addr(), b.Dial
	r.start().expect("one")
}
