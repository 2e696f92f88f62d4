//go:build interop

package jobs

import (
	"errors"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/interop/guarded"
	"github.com/millrace/millrace/internal/testrig"
)

func TestSpringLogsIn(t *testing.T) {
	for profile, as := range map[string]func(*guarded.Broker, string) guarded.Login{"plain": (*guarded.Broker).Plain, "scram": (*guarded.Broker).SCRAM} {
		t.Run(profile, func(t *testing.T) {
			b := guarded.Start(t)
			start := func(l guarded.Login) *testrig.Process {
				env := []string{"KAFKA_USERNAME=" + l.User, "KAFKA_PASSWORD=" + l.Password, "KAFKA_CA_FILE=" + l.CAFile}
				return startScript(t, t.TempDir(), env, "spring", l.Addr, "--spring.profiles.active="+profile)
			}
			app := as(b, guarded.App)
			expectLogged(t, start(app.WithWrongPassword()), "SaslAuthenticationException")
			expectLogged(t, start(app), "TopicAuthorizationException", "GroupAuthorizationException")

			// The rights that docs/stream-processors.md gives.
			b.Allow(t, app.User, "--consumer", "--topic", "logs.", "--group", "spring-alerts", "--resource-pattern-type", "prefixed")
			b.Allow(t, app.User, "--producer", "--topic", "alerts", "--transactional-id", "spring-alerts-", "--resource-pattern-type", "prefixed")
			in, out := newInput(t, []string{b.Open}), follow(t, []string{b.Open}, "alerts")
			in.addTopic("logs.shop")
			in.drop()
			await(t, start(app), "the alerts", func() error { return everyAlertOnce(in.lines, out.read()) })
		})
	}
}

// expectLogged waits for the job to log each text, and then ends it if it has not ended itself.
func expectLogged(t *testing.T, jvm *testrig.Process, texts ...string) {
	t.Helper()
	for _, text := range texts {
		await(t, jvm, text, func() error {
			if !strings.Contains(jvm.Stderr(), text) {
				return errors.New("it is not in the log")
			}
			return nil
		})
	}
	jvm.Kill()
}
