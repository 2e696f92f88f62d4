package flume

import (
	"net"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

// listen sets the address. Without a host it is every interface's.
func (in *inlet) listen(host, port draft.Value, number string) {
	if !draft.HasEmbedded(number) && strings.Trim(number, "0123456789") != "" {
		port.Problemf("a port is a number%s", commentHint(port))
	}
	in.Set("listen", draft.Quote(net.JoinHostPort(strings.Trim(host.Text, "[]"), number)), port)
}

// serveTLS keeps a port that took only TLS from taking anything else.
func (s *source) serveTLS() {
	const storeKeys = `keystore keystore-password keystorePassword keystore-type include-protocols exclude-protocols excludeProtocols
		include-cipher-suites exclude-cipher-suites`
	ssl := s.Take("ssl", "enableSSL")
	if !ssl.Bool(false) {
		s.Omit(storeKeys, "ssl is off")
		return
	}
	store := s.Take("keystore")
	store.Problemf(draft.BecausePEM)
	for _, in := range s.inlets {
		in.Add("tls").Set("cert_file", draft.Quote(store.Or("keystore")+".pem"), store)
	}
	s.Omit(storeKeys, "TLS is 1.2 or later, with Go's cipher suites and a PEM key without a password")
}

func netcat(s *source) {
	in := s.open("socket", "", "peer")
	port := s.Require("port")
	in.listen(s.Require("bind"), port, port.Text)
	if encoding := s.Take("encoding"); encoding.IsSet() {
		in.Set("charset", charset(encoding.Text), encoding)
	}
	longLines(in, s.Take("max-line-length"), 3)
	if ack := s.Take("ack-every-event"); ack.Bool(true) {
		ack.Warnf(`senders get no "OK" for each line; one that waits for it needs the http source`)
	} else {
		ack.Notef("senders never get an answer")
	}
}

func netcatUDP(s *source) {
	in := s.open("socket", "", "peer")
	port := s.Require("port")
	in.listen(s.Take("bind"), port, port.Text)
	in.Set("protocol", draft.Quote("udp"))
	if name := s.Take("remoteAddress", "remoteAddressHeader"); name.IsSet() && name.Fixed() {
		name.Notef("the header holds the sender's IP address, without a slash or the port")
		s.give(name.Text, header("peer"))
	}
}

func httpSource(s *source) {
	in := s.open("http", "")
	port := s.Require("port")
	in.listen(s.Take("bind"), port, port.Text)
	in.Set("format", draft.Quote("json"))
	s.anyHeader, s.dated, s.isTime[timestampHeader] = true, true, true
	if handler := s.Take("handler"); handler.Or("org.apache.flume.source.http.JSONHandler") != "org.apache.flume.source.http.JSONHandler" {
		refuse(s.Sub("handler."), handler, "handler")
	}
	s.Omit("handler.*", "Flume's JSON handler reads none")
	s.Omit("QueuedThreadPool.* HttpConfiguration.* ServerConnector.* SslContextFactory.*", "there is no Jetty; docs/http-source.md has the limits and timeouts")
	s.serveTLS()
}
