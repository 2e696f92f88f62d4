package api

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/server"
)

// anonymous is the user of a connection with neither SASL nor a certificate, as in Kafka.
const anonymous = "ANONYMOUS"

// session answers one connection. Its caller is settled before any request that acts on it begins.
type session struct {
	*Service
	listener string
	inside   bool // the client is in a member's process
	caller   acl.Caller
	policy   *acl.Policy // nil allows everything
	forecast atomic.Pointer[forecast]

	realm     *login.Realm    // nil once no login is owed
	exchange  *login.Exchange // from the handshake on
	rawTokens bool            // the exchange goes on without Kafka's headers
	failed    error           // of the login
}

// Open returns the session of a new connection.
func (s *Service) Open(client server.Client) server.Session {
	opened := &session{Service: s, listener: client.Listener, caller: acl.Caller{Principal: acl.UserPrefix + anonymous, Host: client.Host}}
	if opened.inside = client.Trusted; opened.inside {
		return opened
	}
	door := s.Doors[client.Listener]
	if opened.policy, opened.realm = s.Policy, door.Realm; client.Certificate != nil {
		opened.caller.Principal = acl.UserPrefix + door.UserOf(client.Certificate)
	}
	return opened
}

func (s *session) LoggedIn() bool { return s.realm == nil }

// Begin closes the connection of a request that cannot be read, or comes before a login, as Kafka does.
func (s *session) Begin(frame []byte, reserve func(int) error) (server.Call, error) {
	if s.failed != nil {
		return server.Call{}, s.failed
	}
	if s.rawTokens {
		return s.takeRawToken(frame), nil
	}
	r, ok := readHeader(frame)
	if !ok {
		return server.Call{}, errors.New("a request's header is malformed")
	}
	call, err := s.dispatch(r, reserve)
	if err != nil {
		err = fmt.Errorf("%s (API key %d) version %d from client %.100q: %w", r.key.Name(), r.key, r.version, r.clientID, err)
	}
	return call, err
}

func (s *session) dispatch(r request, reserve func(int) error) (server.Call, error) {
	if !s.LoggedIn() && r.key != kmsg.ApiVersions && r.key != kmsg.SASLHandshake && r.key != kmsg.SASLAuthenticate {
		return server.Call{}, errors.New("the client has not logged in, and this listener needs SASL")
	}
	i := slices.IndexFunc(s.endpoints, func(e endpoint) bool { return e.key == r.key })
	if i < 0 {
		return server.Call{}, errors.New("this broker does not serve that API")
	}
	e := s.endpoints[i]
	if r.version < e.min || r.version > e.max {
		if r.key == kmsg.ApiVersions {
			return offerOlderVersions(r, e), nil
		}
		return server.Call{}, fmt.Errorf("this broker serves versions %d to %d", e.min, e.max)
	}
	if err := r.skipHeaderTags(); err != nil {
		return server.Call{}, err
	}
	bytes, err := r.weigh()
	if err == nil {
		err = reserve(bytes)
	}
	if err != nil {
		return server.Call{}, err
	}
	return e.begin(s, r)
}
