package kafkaserver

import (
	"net"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/lazy"
)

var (
	endpointForm = lazy.Regexp(`^([\w-]+)://\[?([^/\]]*)\]?:(\d+)$`)
	protocols    = []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
)

// endpoint has its name in capitals, as Kafka compares it.
type endpoint struct{ name, host, port string }

func (e endpoint) address() string { return net.JoinHostPort(e.host, e.port) }

func endpoints(list draft.Value) (all []endpoint) {
	for _, item := range commaList(list.Text) {
		if match := endpointForm().FindStringSubmatch(item); match != nil {
			all = append(all, endpoint{strings.ToUpper(match[1]), match[2], match[3]})
		} else {
			list.Problemf("each listener is written NAME://host:port")
		}
	}
	return all
}

// listeners makes the first for clients the main one. It returns the address of the controller's.
func (s *server) listeners() (controller string) {
	list, advertised := s.Take("listeners"), s.Take("advertised.listeners")
	bound, told := endpoints(list), endpoints(advertised)
	if !list.IsSet() {
		list = s.Take("port")
		bound = []endpoint{{"PLAINTEXT", s.Take("host.name").Text, list.Or("9092")}}
	}
	if !advertised.IsSet() && (s.Peek("advertised.host.name").IsSet() || s.Peek("advertised.port").IsSet()) {
		advertised = s.Take("advertised.host.name")
		told = []endpoint{{"PLAINTEXT", advertised.Or(s.Peek("host.name").Text), s.Take("advertised.port").Or(s.Peek("port").Or("9092"))}}
	}
	s.Omit("port host.name advertised.host.name advertised.port", "the lists of listeners take its place")
	internal := commaList(strings.ToUpper(s.Peek("controller.listener.names").Text + "," + s.Peek("control.plane.listener.name").Text))
	s.Omit("controller.listener.names control.plane.listener.name", "such a listener is not for clients; brokers talk on the cluster port")
	var clients []endpoint
	for _, e := range bound {
		if slices.Contains(internal, e.name) {
			controller = e.address()
		} else {
			clients = append(clients, e)
		}
	}
	for i, e := range clients {
		block := s.Block
		if i > 0 {
			block = s.Block.Add("listener", strings.ToLower(e.name))
		}
		block.Set("listen", draft.Quote(e.address()), list)
		if at := slices.IndexFunc(told, func(t endpoint) bool { return t.name == e.name }); at >= 0 {
			block.Set("advertise", advertise(told[at]), advertised)
		}
		s.guard(block, e.name, s.protocol(list, e.name))
	}
	for _, t := range told {
		if !slices.ContainsFunc(bound, func(e endpoint) bool { return e.name == t.name }) {
			advertised.Problemf("there is no listener %s", t.name)
		}
	}
	s.omitUnusedGuards()
	return controller
}

func advertise(e endpoint) draft.Expr {
	if e.host == "" {
		e.host = draft.Embedded("hostname()")
	}
	return draft.Quote(e.address())
}

// protocol gives a listener that it can't tell a login, so that no port is opened to all by mistake.
func (s *server) protocol(list draft.Value, name string) string {
	protocol := name
	for _, pair := range commaList(strings.ToUpper(s.Take("listener.security.protocol.map").Text)) {
		if listener, mapped, _ := strings.Cut(pair, ":"); strings.TrimSpace(listener) == name {
			protocol = strings.TrimSpace(mapped)
		}
	}
	if !slices.Contains(protocols, protocol) {
		list.Problemf("listener.security.protocol.map gives %s none of %s", name, strings.Join(protocols, ", "))
		return "SASL_PLAINTEXT"
	}
	return protocol
}
