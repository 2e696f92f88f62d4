// Package login is the server's side of SASL/PLAIN and SASL/SCRAM, and names the users of certificates.
package login

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// Mechanism is a SASL mechanism's name.
type Mechanism string

// The mechanisms.
const (
	Plain    Mechanism = "PLAIN"
	SCRAM256 Mechanism = "SCRAM-SHA-256"
	SCRAM512 Mechanism = "SCRAM-SHA-512"
)

// Mechanisms lists all. A SCRAM mechanism's index is its number in Kafka's protocol.
var Mechanisms = []Mechanism{Plain, SCRAM256, SCRAM512}

// MaxUsers is the limit on the users of one listener, and on those that the cluster stores.
const MaxUsers = 10_000

const (
	minIterations = 4096 // Kafka's bounds
	maxIterations = 16384
	maxNameBytes  = 255
	maxSaltBytes  = 256
)

// Credential proves a password and does not reveal it. See RFC 5802.
type Credential struct {
	Salt       []byte `json:"salt"`
	Iterations int32  `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// Credentials are one user's.
type Credentials map[Mechanism]Credential

// SCRAMByNumber refuses a number that is no SCRAM mechanism's.
func SCRAMByNumber(number int8) (Mechanism, error) {
	if number < 1 || int(number) >= len(Mechanisms) {
		return "", refusal.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", number)
	}
	return Mechanisms[number], nil
}

// Number undoes SCRAMByNumber.
func (m Mechanism) Number() int8 { return int8(slices.Index(Mechanisms, m)) }

// CheckName refuses what cannot be a user's name.
func CheckName(name string) error {
	if name == "" || name == "*" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return refusal.New(kerr.UnacceptableCredential, `a user's name has 1 to %d bytes of UTF-8 and no control character, and is not "*"`, maxNameBytes)
	}
	return nil
}

// NewCredential takes a password that the client has salted.
func (m Mechanism) NewCredential(salt []byte, iterations int32, salted []byte) (Credential, error) {
	switch size := m.newHash().Size(); {
	case iterations < minIterations || iterations > maxIterations:
		return Credential{}, refusal.New(kerr.UnacceptableCredential, "the iterations must be from %d to %d, not %d", minIterations, maxIterations, iterations)
	case len(salt) == 0 || len(salt) > maxSaltBytes || len(salted) != size:
		return Credential{}, refusal.New(kerr.UnacceptableCredential, "%s takes a salt of 1 to %d bytes, and a salted password of %d", m, maxSaltBytes, size)
	}
	return m.keysOf(slices.Clone(salt), iterations, salted), nil
}

// derive takes the password's bytes as they are: Kafka's clients do not apply SASLprep.
func (m Mechanism) derive(password string, salt []byte, iterations int32) Credential {
	salted, err := pbkdf2.Key(m.newHash, password, salt, int(iterations), m.newHash().Size())
	if err != nil { // a salt that FIPS mode finds short; no proof matches the empty keys
		return Credential{Salt: salt, Iterations: iterations}
	}
	return m.keysOf(salt, iterations, salted)
}

func (m Mechanism) keysOf(salt []byte, iterations int32, salted []byte) Credential {
	return Credential{salt, iterations, m.digest(m.sign(salted, "Client Key")), m.sign(salted, "Server Key")}
}

func (m Mechanism) newHash() hash.Hash {
	if m == SCRAM512 {
		return sha512.New()
	}
	return sha256.New()
}

func (m Mechanism) digest(data []byte) []byte {
	h := m.newHash()
	h.Write(data)
	return h.Sum(nil)
}

func (m Mechanism) sign(key []byte, text string) []byte {
	mac := hmac.New(m.newHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
