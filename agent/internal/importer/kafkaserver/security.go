package kafkaserver

import (
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/agent/internal/kafkacli"
)

var (
	mechanisms  = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	authorizers = []string{
		"kafka.security.auth.SimpleAclAuthorizer", "kafka.security.authorizer.AclAuthorizer",
		"org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	}
)

// guard adds a listener's tls and sasl blocks. Where its settings have no counterpart, it lets fewer in, never more.
func (s *server) guard(block *draft.Block, name, protocol string) {
	own := s.Sub("listener.name." + strings.ToLower(name) + ".")
	// scopeOf returns the listener's own scope where that has the key.
	scopeOf := func(key string) *draft.Scope {
		if own.Peek(key).IsSet() {
			return own
		}
		return s.Scope
	}
	if strings.HasSuffix(protocol, "SSL") {
		tls := block.Add("tls")
		if !scopeOf("ssl.keystore.location").Sub("ssl.").PEMFile("keystore", tls, "cert_file") {
			s.Peek("ssl.keystore.location").Problemf("the listener %s needs a certificate", name)
		}
		auth := scopeOf("ssl.client.auth").Take("ssl.client.auth")
		switch choice := auth.Choice("none", "required", "requested"); {
		case choice == "none":
		case protocol == "SASL_SSL" && !own.Peek("ssl.client.auth").IsSet():
			auth.Notef("as in Kafka, this does not hold for the SASL listener %s", name)
		case !scopeOf("ssl.truststore.location").Sub("ssl.").PEMFile("truststore", tls, "client_ca_file"):
			auth.Problemf("name the authorities of the clients' certificates in client_ca_file")
			tls.Set("client_ca_file", draft.Quote("clients-ca.pem"), auth)
		case choice == "requested":
			auth.Problemf("a certificate can't be optional, so it is required; add a listener for clients without one")
		}
		own.Sub("ssl.").OmitTLSDetails()
	}
	if strings.HasPrefix(protocol, "SASL") {
		s.login(block.Add("sasl"), own, scopeOf("sasl.enabled.mechanisms").Take("sasl.enabled.mechanisms"))
	}
}

func (s *server) login(sasl *draft.Block, own *draft.Scope, enabled draft.Value) {
	var served []string
	for _, mechanism := range commaList(strings.ToUpper(enabled.Or("GSSAPI"))) {
		if slices.Contains(mechanisms, mechanism) {
			served = append(served, mechanism)
		} else {
			enabled.Problemf("%.20s has no counterpart; clients log in with PLAIN, SCRAM or a certificate", mechanism)
		}
	}
	if len(served) > 0 {
		sasl.Set("mechanisms", draft.Strings(served...), enabled)
	}
	if slices.ContainsFunc(served, func(mechanism string) bool { return mechanism != "PLAIN" }) {
		enabled.Warnf("Kafka's stored SCRAM users are not copied; name the first in users, and add the rest with agent users")
	}
	if !slices.Contains(served, "PLAIN") {
		return
	}
	jaas := own.Take("plain.sasl.jaas.config")
	if !jaas.IsSet() {
		enabled.Warnf("PLAIN's users are in Kafka's JAAS file, not in this one; add them to users in the sasl block")
		return
	}
	options, _, err := kafkacli.JAASOptions(jaas.Text)
	if err != nil {
		jaas.Problemf("%v", err)
	}
	var users []draft.Field
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if user, found := strings.CutPrefix(option, "user_"); found {
			users = append(users, draft.Field{Name: user, Value: jaas.Secret(options[option], user, "password")})
		}
	}
	if len(users) > 0 {
		sasl.Set("users", draft.Object(users...), jaas)
	} else {
		jaas.Notef("it names no users")
	}
}

// omitUnusedGuards accounts for the security settings that no listener has taken.
func (s *server) omitUnusedGuards() {
	for _, v := range s.Matching("ssl.principal.mapping.rules") {
		if v.Text == "DEFAULT" {
			v.Notef("a certificate's user is its subject")
		} else {
			v.Problemf(`there are no rules; a certificate's user is its subject, or its CN with principal = "common_name"`)
		}
	}
	for _, key := range s.Keys() {
		guards := strings.HasPrefix(key, "sasl.") || strings.HasPrefix(key, "listener.name.") || strings.HasPrefix(key, "principal.")
		if guards && strings.HasSuffix(key, ".class") && !strings.HasSuffix(s.Peek(key).Text, ".DefaultKafkaPrincipalBuilder") {
			s.Peek(key).Problemf("no Java class is loaded")
		} else if strings.HasPrefix(key, "listener.name.") && (strings.Contains(key, ".connection") || strings.HasSuffix(key, ".rules")) {
			s.Peek(key).Problemf("a listener has no limits or rules of its own")
		}
	}
	s.Sub("ssl.").OmitTLSDetails()
	s.Omit("security.inter.broker.protocol sasl.mechanism.inter.broker.protocol sasl.mechanism.controller.protocol security.protocol",
		"brokers talk on the cluster port, under the cluster's secret")
	for _, v := range s.Matching("sasl.* ssl.* listener.name.* principal.builder.class") {
		v.Hidden().Notef("no listener for clients has a use for it")
	}
}

func (s *server) acl() {
	class := s.Take("authorizer.class.name")
	if !class.IsSet() {
		s.Omit("super.users allow.everyone.if.no.acl.found", "there is no authorizer")
		return
	}
	if slices.Contains(authorizers, class.Text) {
		class.Warnf("Kafka's ACLs are not copied; add them again with agent acls")
	} else {
		class.Problemf("no Java class is loaded; the broker's own ACLs stand in for it")
	}
	acl := s.Block.Add("acl").Anchor(class)
	if list := s.Take("super.users"); list.IsSet() {
		var users []string
		for principal := range strings.SplitSeq(list.Text, ";") {
			if user, found := strings.CutPrefix(strings.TrimSpace(principal), "User:"); found {
				users = append(users, user)
			} else if user != "" {
				list.Problemf("each is written User:NAME")
			}
		}
		acl.Set("super_users", draft.Strings(users...), list)
	}
	if open := s.Take("allow.everyone.if.no.acl.found"); open.IsSet() {
		acl.Set("allow_if_no_acl", draft.Exprf("%t", open.Bool(false)))
	}
}
