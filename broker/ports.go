package broker

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"strings"

	"github.com/millrace/millrace/broker/internal/api"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/server"
)

// listenForClients binds every listener, and works out how each is announced.
func (a *assembly) listenForClients() error {
	a.parts.Doors, a.parts.Policy, a.advertised = map[string]api.Door{}, a.config.ACL.policy(), map[string]metadata.Address{}
	var listens, advertises []string
	for _, l := range a.config.listeners() {
		bound, err := a.bind(l)
		if err != nil {
			return err
		}
		advertised, err := l.advertised(bound.Port)
		if err != nil {
			return err
		}
		a.advertised[l.Name], a.parts.Doors[l.Name] = metadata.Address{Host: advertised.host, Port: int32(advertised.port)}, a.door(l)
		listens, advertises = append(listens, l.scheme()+bound.String()), append(advertises, l.scheme()+advertised.String())
		if l.Name == "" {
			if a.addr = bound.String(); bound.IP.IsUnspecified() {
				a.addr = address{"127.0.0.1", bound.Port}.String()
			}
			a.mainListen, a.mainAdvertise = bound.String(), advertised.String()
		} else {
			a.config.Logger.Info("a further listener is open", "name", l.Name, "listen", bound.String(), "advertise", advertised.String(), "security", l.protocol())
		}
	}
	a.parts.Listen, a.parts.Advertise = strings.Join(listens, ","), strings.Join(advertises, ",")
	return nil
}

func (a *assembly) bind(l Listener) (_ *net.TCPAddr, err error) {
	port := server.Listener{Name: l.Name}
	if l.TLS != nil {
		if port.TLS, err = l.TLS.files().Config(a.config.Logger); err != nil {
			return nil, err
		}
	}
	if port.Listener, err = a.listen(l.Listen, "set listen to another address"); err != nil {
		return nil, err
	}
	a.ports = append(a.ports, port)
	return port.Addr().(*net.TCPAddr), nil
}

func (a *assembly) door(l Listener) api.Door {
	door := api.Door{UserOf: login.Subject}
	if l.TLS != nil && l.TLS.Principal == byCommonName {
		door.UserOf = func(c *x509.Certificate) string { return cmp.Or(c.Subject.CommonName, login.Subject(c)) }
	}
	if l.SASL != nil {
		stored := func(user string) login.Credentials { return a.parts.Controller.Image().Users[user] }
		door.Realm = login.NewRealm(l.SASL.mechanisms(), l.SASL.passwords(), stored)
	}
	return door
}

// checkGuards compares the settings with the cluster that the broker has joined.
func (a *assembly) checkGuards(image *metadata.Image) error {
	if a.config.ACL == nil && len(image.ACLs) > 0 {
		a.config.Logger.Warn("the cluster has ACLs, and this broker does not enforce them; add an acl block", "acls", len(image.ACLs))
	}
	for _, id := range image.BrokerIDs() {
		// An older release drops the listeners from its copy of the metadata, and would lack them after its upgrade too.
		if b := image.Brokers[id]; len(a.config.Listeners) > 0 && b.Host != "" && b.Protocols.Max < metadata.SecurityProtocol {
			return fmt.Errorf("listener blocks must wait until every member of the cluster has been upgraded, and broker %d has not", id)
		}
	}
	return nil
}

// protocol returns what Kafka's clients call security.protocol.
func (l Listener) protocol() string {
	name := "PLAINTEXT"
	if l.TLS != nil {
		name = "SSL"
	}
	if l.SASL != nil {
		return "SASL_" + name
	}
	return name
}

func (l Listener) scheme() string { return cmp.Or(strings.ToUpper(l.Name), l.protocol()) + "://" }
