package guarded

import (
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
)

// Login is what a client needs to get in at one listener.
type Login struct {
	Addr, Protocol            string
	Mechanism, User, Password string
	CAFile                    string // empty without TLS
	KeyFile                   string // the client's certificate and key, if it has one
}

// WithWrongPassword returns a login that the broker must refuse.
func (l Login) WithWrongPassword() Login {
	l.Password += "x"
	return l
}

// WithWrongAuthority returns a login whose client must refuse the broker.
func (l Login) WithWrongAuthority(t *testing.T) Login {
	l.CAFile = newIdentity(t, pkix.Name{CommonName: "another"}).certificate
	return l
}

// JavaFile writes a client.properties, and returns its path.
func (l Login) JavaFile(t *testing.T) string {
	settings := map[string]string{"security.protocol": l.Protocol, "sasl.mechanism": l.Mechanism}
	if l.Mechanism != "" {
		module := scramModule
		if l.Mechanism == "PLAIN" {
			module = plainModule
		}
		settings["sasl.jaas.config"] = fmt.Sprintf("%s required username=%q password=%q;", module, l.User, l.Password)
	}
	for store, path := range map[string]string{"ssl.truststore": l.CAFile, "ssl.keystore": l.KeyFile} {
		if path != "" {
			settings[store+".type"], settings[store+".location"] = "PEM", path
		}
	}
	return SettingsFile(t, settings)
}

// Await waits until the login works. Apache Kafka answers a change of users before it holds.
func (l Login) Await(t *testing.T) {
	t.Helper()
	file := l.JavaFile(t)
	agenttest.WaitUntilNil(t, l.User+" to get in", func() error {
		if result := agenttest.Exec(t, "", "topics", "--list", "--bootstrap-server", l.Addr, "--command-config", file); result.Status != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

// SettingsFile writes a line NAME=VALUE for each value that is not empty, and returns the file's path.
func SettingsFile(t *testing.T, settings map[string]string) string {
	var text strings.Builder
	for name, value := range settings {
		if value != "" {
			fmt.Fprintf(&text, "%s=%s\n", name, value)
		}
	}
	return writeFile(t, text.String())
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
