package login

import (
	"crypto/hmac"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// Realm is the users who may log in on one listener. It is safe for concurrent use.
type Realm struct {
	mechanisms []Mechanism
	passwords  map[string]string
	stored     func(user string) Credentials
	saltKey    []byte
}

// NewRealm takes the passwords from the settings, and a way to find the cluster's stored users. For a
// name that is in both, only the password counts.
func NewRealm(mechanisms []Mechanism, passwords map[string]string, stored func(user string) Credentials) *Realm {
	return &Realm{mechanisms, passwords, stored, []byte(rand.Text())}
}

// Offered returns the names of the realm's mechanisms.
func (r *Realm) Offered() []string {
	names := make([]string, len(r.mechanisms))
	for i, m := range r.mechanisms {
		names[i] = string(m)
	}
	return names
}

// Exchange is one attempt to log in.
type Exchange struct {
	// User is the name that the client has given so far. It is proven once Done is set.
	User string
	Done bool

	realm     *Realm
	mechanism Mechanism
	challenge *challenge
}

// Begin refuses a mechanism that is not offered.
func (r *Realm) Begin(name string) (*Exchange, error) {
	if !slices.Contains(r.mechanisms, Mechanism(name)) {
		return nil, refusal.New(kerr.UnsupportedSaslMechanism, "the SASL mechanism %.40q is not one of %s", name, strings.Join(r.Offered(), ", "))
	}
	return &Exchange{realm: r, mechanism: Mechanism(name)}, nil
}

// Step answers the client's next token. An error quotes nothing of it, and ends the exchange.
func (e *Exchange) Step(token []byte) ([]byte, error) {
	switch {
	case e.mechanism == Plain:
		return nil, e.checkPlain(string(token))
	case e.challenge == nil:
		return e.pose(string(token))
	}
	return e.verify(string(token))
}

// errWrong has Kafka's words, which clients and runbooks match.
var errWrong = refusal.New(kerr.SaslAuthenticationFailed, "Authentication failed: Invalid username or password")

func (e *Exchange) malformed(what string) error {
	return refusal.New(kerr.SaslAuthenticationFailed, "Authentication failed: invalid SASL/%s message: %s", e.mechanism, what)
}

func (e *Exchange) claim(actingAs, user string) error {
	if e.User = user; actingAs != "" && actingAs != user {
		return e.malformed("the authorization id differs from the username")
	}
	return nil
}

func (e *Exchange) checkPlain(token string) error {
	fields := strings.Split(token, "\x00")
	if len(fields) != 3 {
		return e.malformed("it must have three fields")
	}
	if err := e.claim(fields[0], fields[1]); err != nil {
		return err
	}
	m := SCRAM256
	if _, has := e.realm.stored(e.User)[SCRAM512]; has {
		m = SCRAM512
	}
	known := e.realm.credential(m, e.User)
	if e.Done = known.matches(m.derive(fields[2], known.Salt, known.Iterations).StoredKey); !e.Done {
		return errWrong
	}
	return nil
}

// credential makes one up for an unknown user, with a steady salt and for the same work as for one in
// the settings. A stored user's salt and iterations are its own, and SCRAM shows them to whoever asks.
func (r *Realm) credential(m Mechanism, user string) Credential {
	password, listed := r.passwords[user]
	if !listed {
		password = rand.Text()
	}
	derived := m.derive(password, SCRAM256.sign(r.saltKey, string(m)+user), minIterations)
	if stored, ok := r.stored(user)[m]; ok && !listed {
		return stored
	}
	return derived
}

func (c Credential) matches(storedKey []byte) bool {
	return len(storedKey) > 0 && hmac.Equal(c.StoredKey, storedKey)
}
