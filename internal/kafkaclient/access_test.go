package kafkaclient_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
	"github.com/millrace/millrace/internal/tlsblock"
)

func TestEachMismatchWithAListenerIsNamed(t *testing.T) {
	server, _ := componenttest.Identity(t)
	client, _ := componenttest.Identity(t)
	login := func(mechanism, password string) *kafkaclient.Login {
		l, err := kafkaclient.NewLogin(mechanism, guardtest.User, password)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	trusting := (&tlsblock.Client{CAFile: server}).Config
	otherName := func() (*tls.Config, error) {
		config, err := trusting()
		config.ServerName = "other.example"
		return config, err
	}
	open := guardtest.Start(t, broker.Config{}).Addr()
	sasl := guardtest.Start(t, broker.Config{SASL: guardtest.SASL("PLAIN", "SCRAM-SHA-256")}).Addr()
	both := guardtest.Start(t, broker.Config{SASL: guardtest.SASL(), TLS: &broker.TLS{CertFile: string(server)}}).Addr()
	mutual := guardtest.Start(t, broker.Config{TLS: &broker.TLS{CertFile: string(server), ClientCAFile: string(client)}}).Addr()
	type access = kafkaclient.Access
	for i, c := range []struct {
		addr   string
		access access
		want   string
	}{
		{sasl, access{Login: login("PLAIN", guardtest.Password+"\r\n")}, "<nil>"},
		{sasl, access{Login: login("SCRAM-SHA-256", guardtest.Password)}, "<nil>"},
		{both, access{Login: login("SCRAM-SHA-512", guardtest.Password), TLS: trusting}, "<nil>"},
		{mutual, access{TLS: (&tlsblock.Client{CAFile: server, CertFile: client}).Config}, "<nil>"},
		{sasl, access{Login: login("PLAIN", "hunter2")}, "with PLAIN: the name or the password is wrong"},
		{sasl, access{Login: login("SCRAM-SHA-256", "hunter2")}, "with SCRAM-SHA-256: the name or the password is wrong"},
		{sasl, access{Login: login("SCRAM-SHA-512", "hunter2")}, "does not offer the SASL mechanism SCRAM-SHA-512"},
		{sasl, access{}, "need a SASL login"},
		{both, access{TLS: trusting}, "need a SASL login"},
		{open, access{Login: login("PLAIN", "hunter2")}, "takes no SASL login"},
		{open, access{TLS: trusting}, "a listener without TLS"},
		{both, access{}, "need TLS"},
		{answering(t, "\x15\x03\x03\x00\x02\x02\x50"), access{}, "the listener needs TLS"},
		{both, access{TLS: (&tlsblock.Client{}).Config}, "certificate is not trusted"},
		{both, access{TLS: (&tlsblock.Client{CAFile: client}).Config}, "certificate is not trusted"},
		{both, access{TLS: otherName}, "other.example"},
		{mutual, access{TLS: trusting}, "certificate"},
		{mutual, access{TLS: (&tlsblock.Client{CAFile: server, CertFile: server}).Config}, "certificate"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			cluster := c.access.Cluster([]string{c.addr}, nil)
			defer cluster.Close()
			if _, err := cluster.Layout(t.Context()); !strings.Contains(fmt.Sprint(err), c.want) || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if c.want == "<nil>" { // a connection that is not Sarama's gets through too
				p := kafkaclient.Partition{Topic: "missing"}
				asker := kafkaclient.EpochAsker{Access: c.access, Leader: c.addr}
				defer asker.Close()
				end := asker.Ends(t.Context(), map[kafkaclient.Partition]kafkaclient.EpochQuestion{p: {}})[p]
				if !errors.Is(end.Err, sarama.ErrUnknownTopicOrPartition) {
					t.Errorf("the end of an epoch is %+v", end)
				}
			}
		})
	}
}

// answering returns the address of a server that says one thing to one client.
func answering(t *testing.T, answer string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	return listener.Addr().String()
}
