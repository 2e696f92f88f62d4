package kafkacli

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// expect connects with a properties file in both of the commands' ways. want is part of what they would print, or "" for nothing.
func expect(t *testing.T, addr, file, want string) {
	t.Helper()
	p := NewProperties(must(ReadFile(save(t, []byte(file)))))
	target := NewTarget(addr, p)
	said := []error{p.Err()}
	if p.Err() == nil {
		conn, connErr := target.DialAny(t.Context())
		if connErr == nil {
			conn.Close()
		}
		client, clientErr := target.Connect(t.Context())
		if clientErr == nil {
			_ = client.Close()
		}
		said = []error{connErr, clientErr}
	}
	for _, err := range said {
		text := p.Unused()
		if err != nil {
			text += err.Error()
		}
		if !strings.Contains(text, want) || want == "" && text != "" || strings.Contains(strings.ToLower(text), "hunter") {
			t.Errorf("with\n%s\ngot %q, want %q", file, text, want)
		}
	}
}

func TestLoginsAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	addr := guardtest.Start(t, broker.Config{SASL: &broker.SASL{
		Mechanisms: []string{"PLAIN", "SCRAM-SHA-512"}, Users: map[string]string{"me": "hunter2", "odd": `ä "b';\ //=#`},
	}}).Addr()
	const (
		protocol = "security.protocol=SASL_PLAINTEXT\n"
		plain    = protocol + "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
		scram    = protocol + "sasl.jaas.config = org.apache.kafka.common.security.scram.ScramLoginModule required \\\n"
		usual    = scram + "  username=\"me\" \\\n  password=\"hunter2\";\nsasl.mechanism: SCRAM-SHA-512 "
		odd      = `username="odd" password="ä \\"b';\\\\ //=#";`
	)
	for file, want := range map[string]string{
		usual: "",
		"\ufeff" + strings.ReplaceAll(usual, "\n", "\r\n"):                                   "",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(usual)): "",
		plain + `password = 'hunter2' /* ours */ serviceName=kafka username=me ; \`:          "",
		plain + odd: "",
		plain + strings.Replace(odd, "ä", "\xe4", 1):                                                       "",
		plain + strings.Replace(odd, "ä", `\u00e4`, 1):                                                     "",
		plain + strings.Replace(odd, "ä", `\\344`, 1):                                                      "",
		"security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\nsasl.username=me\nsasl.password=hunter2": "",

		strings.Replace(usual, "hunter2", "hunter3", 1):                      "the name or the password is wrong",
		strings.Replace(usual, "512", "256", 1):                              "SCRAM-SHA-256, but PLAIN, SCRAM-SHA-512",
		strings.Replace(usual, "SCRAM-SHA-512", "GSSAPI", 1):                 "GSSAPI is not supported",
		strings.ReplaceAll(usual, "\\", ""):                                  "with a backslash",
		strings.Replace(usual, "\n", " \\\n", 1):                             "security.protocol must be one of",
		scram + `username="me" password="hunter2";`:                          "set sasl.mechanism",
		plain + `username="me" password="hunter2;`:                           "an open or a curly quote",
		plain + `username=“me” password=“hunter2”;`:                          "curly quotes",
		plain + `username="me" password="hunter2";` + "\nHunter2\nhunter3 x": "2 lines with no name of Kafka's",
		protocol + `sasl.jaas.config=hunter2 required;`:                      "only PlainLoginModule and ScramLoginModule",
		protocol: "needs sasl.jaas.config",
	} {
		expect(t, addr, file, want)
	}
}

func TestEveryKindOfStoreIsRead(t *testing.T) {
	t.Parallel()
	serverFile, server := componenttest.Identity(t)
	clientFile, client := componenttest.Identity(t)
	addr := guardtest.Start(t, broker.Config{TLS: &broker.TLS{CertFile: string(serverFile), ClientCAFile: string(clientFile)}}).Addr()
	byName := strings.Replace(addr, "127.0.0.1", "localhost", 1) // which the certificate lacks

	inline := func(kind string, der []byte) string {
		return strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", " \\\n  ") + "\n"
	}
	key, store, both := must(x509.MarshalPKCS8PrivateKey(client.PrivateKey)), jks.New(), new(bytes.Buffer)
	entry := jks.PrivateKeyEntry{PrivateKey: key, CertificateChain: []jks.Certificate{{Type: "X509", Content: client.Leaf.Raw}}}
	if err := errors.Join(
		store.SetTrustedCertificateEntry("ca", jks.TrustedCertificateEntry{Certificate: jks.Certificate{Type: "X509", Content: server.Leaf.Raw}}),
		store.SetPrivateKeyEntry("me", entry, []byte("hunter2")), store.Store(both, []byte("hunter1")),
	); err != nil {
		t.Fatal(err)
	}
	var (
		authority = []*x509.Certificate{server.Leaf}
		trustPEM  = fmt.Sprintf("ssl.truststore.type=PEM\nssl.truststore.location=%s\n", serverFile)
		showPEM   = fmt.Sprintf("ssl.keystore.type=PEM\nssl.keystore.location=%s\n", clientFile)
		trustJKS  = "ssl.truststore.location=" + save(t, both.Bytes()) + "\n"
		showJKS   = "ssl.keystore.location=" + save(t, both.Bytes()) + "\nssl.keystore.password=hunter1\n"
		trustP12  = "ssl.truststore.location=" + save(t, must(pkcs12.Modern.EncodeTrustStore(authority, "hunter1"))) + "\n"
		p12       = save(t, must(pkcs12.Modern.Encode(client.PrivateKey, client.Leaf, authority, "hunter1")))
		showP12   = "ssl.keystore.location=" + p12 + "\nssl.keystore.password=hunter1\n"
		chain     = "ssl.keystore.certificate.chain=" + inline("CERTIFICATE", client.Leaf.Raw)
		locked    = "ssl.keystore.key=" + inline("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(client.PrivateKey, []byte("hunter2"), nil)))
		anyName   = "ssl.endpoint.identification.algorithm=\n"
	)
	for i, c := range []struct{ addr, file, want string }{
		{addr, trustPEM + showPEM, ""},
		{addr, "ssl.truststore.certificates=" + inline("CERTIFICATE", server.Leaf.Raw) + chain + "ssl.keystore.key=" + inline("PRIVATE KEY", key), ""},
		{addr, trustJKS + chain + locked + "ssl.key.password=hunter2", ""},
		{addr, trustJKS + showJKS + "ssl.truststore.password=hunter1\nssl.key.password=hunter2", ""},
		{addr, trustP12 + showP12 + "ssl.truststore.password=hunter1", ""},
		{addr, showP12 + "ssl.truststore.password=hunter1\nssl.truststore.location=" + p12, ""},
		{addr, fmt.Sprintf("ssl.ca.location=%s\nssl.certificate.location=%s\nssl.key.location=%[2]s", serverFile, clientFile), ""},
		{addr, trustPEM + showPEM + "ssl.truststore.certificates=" + inline("X509 CRL", key), ""},
		{byName, trustPEM + showPEM + anyName, ""},

		{byName, trustPEM + showPEM, "certificate is not trusted"},
		{byName, showPEM + anyName, "certificate is not trusted"},
		{addr, trustPEM, "certificate"},
		{addr, trustP12, "ssl.truststore.password is missing or wrong"},
		{addr, trustJKS + "ssl.truststore.password=hunter3", "ssl.truststore.password is missing or wrong"},
		{addr, showJKS, "ssl.key.password is missing or wrong"},
		{addr, chain + locked, "ssl.key.password is missing or wrong"},
		{addr, chain, "it holds no private key"},
		{addr, "ssl.keystore.key=" + inline("PRIVATE KEY", key), "no certificate belongs to the private key"},
		{addr, strings.ReplaceAll(chain, "\\", ""), "a PEM block has no end"},
		{addr, "ssl.truststore.location=" + save(t, []byte("hunter2")), "neither PEM, PKCS12 nor JKS"},
		{addr, "ssl.truststore.location=" + save(t, both.Bytes()[:50]), "the JKS store is damaged"},
		{addr, "ssl.truststore.location=missing.jks \\\nssl.truststore.password=hunter1", "missing.jks…: no such file"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			expect(t, c.addr, "security.protocol=SSL\n"+c.file, c.want)
		})
	}
}
