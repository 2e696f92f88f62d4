package broker

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/internal/pemfile"
)

const (
	maxListeners     = 16
	maxPasswordBytes = 4096

	bySubject    = "subject"
	byCommonName = "common_name"
)

var listenerName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)

// Listener is a further port for clients. Those who come through it are sent to the listeners of the
// same name on the other brokers. Its fields mean what Config's do, and it inherits none of them.
type Listener struct {
	Name              string
	Listen, Advertise string
	SASL              *SASL
	TLS               *TLS
}

// SASL makes clients log in. docs/security.md describes it, TLS and ACL.
type SASL struct {
	// Users holds passwords by name. Users whose SCRAM credentials the cluster stores may log in too.
	Users map[string]string
	// Mechanisms are some of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512; nil is all.
	Mechanisms []string
}

// TLS names PEM files, which are loaded again when they change.
type TLS struct {
	CertFile string
	// KeyFile may be "" if the key is in CertFile.
	KeyFile string
	// ClientCAFile makes every client show a certificate that one of its authorities has signed.
	ClientCAFile string
	// Principal is the part of that certificate that names the user: "subject", as "" does, or "common_name".
	Principal string
}

// ACL makes the broker enforce the cluster's ACLs.
type ACL struct {
	// SuperUsers may do everything. "User:" may stand before a name.
	SuperUsers []string
	// AllowIfNoACL opens to everybody each resource that no ACL is about.
	AllowIfNoACL bool
}

// listeners returns the main one, whose name is "", and then the others.
func (c Config) listeners() []Listener {
	return append([]Listener{{"", c.listen(), c.Advertise, c.SASL, c.TLS}}, c.Listeners...)
}

// guardsMainPort reports whether a client with no settings would be refused anything there.
func (c Config) guardsMainPort() bool { return c.SASL != nil || c.TLS != nil || c.ACL != nil }

func (l Listener) authenticates() bool {
	return l.SASL != nil || l.TLS != nil && l.TLS.ClientCAFile != ""
}

func (c Config) checkAccess(problem func(field, message string, warning bool)) {
	if len(c.Listeners) > maxListeners {
		problem("listener", fmt.Sprintf("a broker has at most %d further listeners, not %d", maxListeners, len(c.Listeners)), false)
		return
	}
	all := c.listeners()
	for i, l := range all {
		prefix := ""
		if i > 0 {
			prefix = "listener." + l.Name + "."
		}
		at := func(field, message string, warning bool) { problem(prefix+field, message, warning) }
		if i > 0 && (!listenerName.MatchString(l.Name) || slices.ContainsFunc(all[:i], func(o Listener) bool { return o.Name == l.Name })) {
			at("", fmt.Sprintf(`%q cannot name a listener: each needs its own name, of a letter and up to 63 letters, digits, "_" and "-"`, l.Name), false)
		}
		if !strings.HasSuffix(l.Listen, ":0") && slices.ContainsFunc(all[:i], func(o Listener) bool { return o.Listen == l.Listen }) {
			at("listen", fmt.Sprintf("the broker already listens on %s", l.Listen), false)
		}
		l.check(at, c.ACL)
	}
	if c.ACL != nil {
		c.ACL.check(problem, slices.ContainsFunc(all, Listener.authenticates))
	}
	if len(c.Members) > 0 && strings.TrimSpace(c.Secret) == "" && (c.ACL != nil || c.listeners()[0].authenticates()) {
		problem("cluster.secret", "without a secret, any program on this host has every right through the cluster port", true)
	}
}

func (l Listener) check(problem func(field, message string, warning bool), rules *ACL) {
	switch listen, err := parseAddress(l.Listen); {
	case err != nil:
		problem("listen", err.Error(), false)
	case listen.isLoopback():
	case !l.authenticates() && rules == nil:
		problem("listen", fmt.Sprintf("the broker listens on %s with no authentication: whoever reaches it can read, write and delete every topic", l.Listen), true)
	case !l.authenticates():
		problem("listen", fmt.Sprintf("the broker listens on %s with no authentication: whoever reaches it has the rights of User:ANONYMOUS", l.Listen), true)
	case l.TLS == nil && slices.Contains(l.SASL.mechanisms(), login.Plain):
		problem("listen", fmt.Sprintf("PLAIN passwords reach %s unencrypted; add a tls block, or leave PLAIN out of the mechanisms", l.Listen), true)
	}
	if err := checkAdvertise(l.Advertise); err != nil {
		problem("advertise", err.Error(), false)
	}
	if l.SASL != nil {
		l.SASL.check(func(field, message string) { problem("sasl."+field, message, false) })
	}
	if l.TLS != nil {
		l.TLS.files().Check(func(attribute string, err error) { problem("tls."+attribute, err.Error(), false) })
		if by := cmp.Or(l.TLS.Principal, bySubject); by != bySubject && by != byCommonName {
			problem("tls.principal", fmt.Sprintf("principal is %q or %q, not %q", bySubject, byCommonName, by), false)
		}
	}
}

func (t *TLS) files() pemfile.Server {
	return pemfile.Server{CertFile: t.CertFile, KeyFile: t.KeyFile, ClientCAFile: t.ClientCAFile}
}

func (s *SASL) mechanisms() []login.Mechanism {
	if s.Mechanisms == nil {
		return login.Mechanisms
	}
	var all []login.Mechanism
	for _, name := range s.Mechanisms {
		all = append(all, login.Mechanism(strings.ToUpper(name)))
	}
	return all
}

// passwords have no line end, which one from a file would bring and no client would send.
func (s *SASL) passwords() map[string]string {
	all := map[string]string{}
	for name, password := range s.Users {
		all[name] = strings.TrimRight(password, "\r\n")
	}
	return all
}

func (s *SASL) check(problem func(field, message string)) {
	known := func(m login.Mechanism) bool { return slices.Contains(login.Mechanisms, m) }
	if all := s.mechanisms(); len(slices.DeleteFunc(slices.Clone(all), known)) > 0 || len(all) == 0 {
		problem("mechanisms", fmt.Sprintf("mechanisms lists one or more of %q, not %q", login.Mechanisms, s.Mechanisms))
	}
	if len(s.Users) > login.MaxUsers {
		problem("users", fmt.Sprintf("a listener has at most %d users, not %d", login.MaxUsers, len(s.Users)))
		return
	}
	passwords := s.passwords()
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		if err := login.CheckName(name); err != nil {
			problem("users", fmt.Sprintf("%.100q: %v", name, err))
		} else if p := passwords[name]; p == "" || len(p) > maxPasswordBytes || strings.Contains(p, "\x00") {
			problem("users", fmt.Sprintf("the password of %q must have 1 to %d bytes, and no NUL", name, maxPasswordBytes))
		}
	}
}

func (a *ACL) check(problem func(field, message string, warning bool), authenticates bool) {
	for _, principal := range a.policy().SuperUsers {
		if name := strings.TrimPrefix(principal, acl.UserPrefix); name == "" || name == "*" || strings.Contains(name, ";"+acl.UserPrefix) {
			problem("acl.super_users", fmt.Sprintf(`%q is not one user's name; write super_users = ["admin", "backup"]`, name), false)
		}
	}
	if !authenticates {
		problem("acl", "no listener has a sasl block or a client_ca_file, so every client is User:ANONYMOUS", true)
	}
	if len(a.SuperUsers) == 0 && !a.AllowIfNoACL {
		problem("acl", "without super_users, nobody can create the first ACL", true)
	}
}

func (a *ACL) policy() *acl.Policy {
	if a == nil {
		return nil
	}
	policy := &acl.Policy{AllowIfNoACL: a.AllowIfNoACL}
	for _, name := range a.SuperUsers {
		policy.SuperUsers = append(policy.SuperUsers, acl.UserPrefix+strings.TrimPrefix(name, acl.UserPrefix))
	}
	return policy
}
