package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"
)

// MaxCredentialBytes bounds a user's name, and a password.
const MaxCredentialBytes = 4096

// Mechanisms are those that NewLogin takes.
var Mechanisms = []string{sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512}

var scramHashes = map[string]scram.HashGeneratorFcn{sarama.SASLTypeSCRAMSHA256: scram.SHA256, sarama.SASLTypeSCRAMSHA512: scram.SHA512}

// Login is a user's SASL credentials. It is safe for concurrent use.
type Login struct {
	mechanism, user, password string
	scram                     *scram.Client // nil for PLAIN; it keeps the derived keys, which are slow to make
}

// NewLogin drops a password's final line end, which one from a file brings. No error quotes the password.
func NewLogin(mechanism, user, password string) (l *Login, err error) {
	l = &Login{mechanism: mechanism, user: user, password: strings.TrimRight(password, "\r\n")}
	if !slices.Contains(Mechanisms, mechanism) {
		return nil, fmt.Errorf("the mechanism is one of %s, not %.40q", strings.Join(Mechanisms, ", "), mechanism)
	}
	if err := errors.Join(CheckCredential("username", l.user), CheckCredential("password", l.password)); err != nil {
		return nil, err
	}
	if hash := scramHashes[mechanism]; hash != nil {
		l.scram, err = hash.NewClientUnprepped(l.user, l.password, "") // Kafka applies no SASLprep
	}
	return l, err
}

// User returns the name.
func (l *Login) User() string { return l.user }

// CheckCredential refuses a name or a password that SASL can't carry, without quoting it.
func CheckCredential(kind, text string) error {
	if text == "" || len(text) > MaxCredentialBytes || strings.Contains(text, "\x00") {
		return fmt.Errorf("a %s has 1 to %d bytes, and no NUL", kind, MaxCredentialBytes)
	}
	return nil
}

// configure leaves the login to Sarama, which repeats it where a broker limits a session's life.
func (l *Login) configure(config *sarama.Config) {
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Version, sasl.Mechanism = true, sarama.SASLHandshakeV1, sarama.SASLMechanism(l.mechanism)
	sasl.User, sasl.Password = l.user, l.password
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return conversation{l.scram.NewConversation()} }
}

type conversation struct{ *scram.ClientConversation }

func (conversation) Begin(_, _, _ string) error { return nil }

// perform logs in on a connection that is not Sarama's.
func (l *Login) perform(ctx context.Context, conn kmsg.Requestor) error {
	handshake, err := (&kmsg.SASLHandshakeRequest{Mechanism: l.mechanism}).RequestWith(ctx, conn)
	if err != nil {
		return err
	}
	if code := sarama.KError(handshake.ErrorCode); code == sarama.ErrUnsupportedSASLMechanism {
		return denial(fmt.Sprintf("%v, but %s", l.explain(code), strings.Join(handshake.SupportedMechanisms, ", ")))
	} else if code != sarama.ErrNoError {
		return l.explain(code)
	}
	if l.scram == nil {
		_, err = l.authenticate(ctx, conn, "\x00"+l.user+"\x00"+l.password)
		return err
	}
	talk := l.scram.NewConversation()
	for challenge := ""; ; {
		token, err := talk.Step(challenge)
		if err != nil {
			return fmt.Errorf("%s: %w", l.mechanism, err)
		}
		if talk.Done() {
			return nil
		}
		if challenge, err = l.authenticate(ctx, conn, token); err != nil {
			return err
		}
	}
}

func (l *Login) authenticate(ctx context.Context, conn kmsg.Requestor, token string) (string, error) {
	response, err := (&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}).RequestWith(ctx, conn)
	if err != nil {
		return "", err
	}
	return string(response.SASLAuthBytes), l.explain(Refusal(sarama.KError(response.ErrorCode)))
}

// Explain words a refused login, and returns other errors as they are. The result is then no
// sarama.KError, which would pass for an answer on a connection that is still of use.
func (a Access) Explain(err error) error {
	if a.Login == nil {
		return err
	}
	return a.Login.explain(err)
}

func (l *Login) explain(err error) error {
	switch {
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return denial(fmt.Sprintf("SASL authentication failed for user %.100q with %s: the name or the password is wrong", l.user, l.mechanism))
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		return denial("the listener does not offer the SASL mechanism " + l.mechanism)
	case errors.Is(err, sarama.ErrIllegalSASLState):
		return denial("the listener takes no SASL login, and this client is set to give one")
	}
	return err
}

// denial is a login or a certificate that was refused.
type denial string

func (d denial) Error() string { return string(d) }

// Denial returns the refused login or untrusted certificate within err, or nil.
func Denial(err error) error {
	if d, ok := errors.AsType[denial](err); ok {
		return d
	}
	return nil
}
