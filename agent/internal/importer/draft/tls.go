package draft

import "strings"

// BecausePEM is the problem with a Java key store.
const BecausePEM = "only PEM files are read: export the store, as docs/import.md shows, to the same name with .pem added"

// PEMFile sets an attribute from the keys of Kafka's keystore or truststore, in a scope that ends in "ssl.". It reports whether there is one.
func (s *Scope) PEMFile(store string, tls *Block, attribute string) bool {
	location, kind := s.Take(store+".location"), s.Peek(store+".type")
	switch {
	case !location.IsSet():
	case strings.EqualFold(kind.Text, "PEM"):
		s.Take(store + ".type")
		tls.Anchor(location).Set(attribute, Quote(location.Text), location)
	default:
		location.Problemf(BecausePEM)
		tls.Anchor(location).Set(attribute, Quote(location.Text+".pem"), location)
	}
	return location.IsSet()
}

// OmitTLSDetails accounts for the rest of such a scope.
func (s *Scope) OmitTLSDetails() {
	for _, v := range s.Matching("keystore.key keystore.certificate.chain truststore.certificates") {
		v.Hidden().Problemf("save it in a file, and name that in the tls block")
	}
	s.Refuse("engine.factory.class", "no Java class is loaded")
	s.Omit("keystore.type truststore.type keystore.password truststore.password key.password", "files are in PEM, and the key has no password")
	s.Omit(`protocol enabled.protocols cipher.suites provider keymanager.algorithm trustmanager.algorithm secure.random.implementation
		endpoint.identification.algorithm`, "TLS is 1.2 or later, with Go's cipher suites")
}
