package api

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/server"
)

// failureDelay slows a client that tries again at once. It is Kafka's default.
const failureDelay = 100 * time.Millisecond

var errOutOfTurn = refusal.New(kerr.IllegalSaslState, "this listener has no SASL, or the request is out of turn")

// saslHandshake chooses the mechanism. After version 0 the tokens come bare, and otherwise in SaslAuthenticate.
func (s *session) saslHandshake(r request) (server.Call, error) {
	req, err := decode[*kmsg.SASLHandshakeRequest](r)
	if err != nil {
		return server.Call{}, err
	}
	resp := kmsg.NewPtrSASLHandshakeResponse()
	if err = errOutOfTurn; !s.LoggedIn() && s.exchange == nil {
		resp.SupportedMechanisms = s.realm.Offered()
		s.exchange, err = s.realm.Begin(req.Mechanism)
		s.rawTokens = err == nil && r.version == 0
	}
	resp.ErrorCode = refusal.Code(err)
	return s.conclude(r.reply(resp), err), nil
}

// saslAuthenticate gives no session lifetime, so clients do not log in again on one connection.
func (s *session) saslAuthenticate(r request) (server.Call, error) {
	req, err := decode[*kmsg.SASLAuthenticateRequest](r)
	if err != nil {
		return server.Call{}, err
	}
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	if err = errOutOfTurn; s.exchange != nil {
		resp.SASLAuthBytes, err = s.step(req.SASLAuthBytes)
	}
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(err)
	return s.conclude(r.reply(resp), err), nil
}

// takeRawToken can tell of a failure only by closing the connection.
func (s *session) takeRawToken(token []byte) server.Call {
	answer, err := s.step(token)
	if err != nil {
		return s.conclude(server.Reply{}, err)
	}
	return s.conclude(framed(net.Buffers{append(make([]byte, 4), answer...)}), nil)
}

func (s *session) step(token []byte) ([]byte, error) {
	answer, err := s.exchange.Step(token)
	if err == nil && s.exchange.Done {
		s.caller.Principal = acl.UserPrefix + s.exchange.User
		s.realm, s.exchange, s.rawTokens = nil, nil, false
	}
	return answer, err
}

// conclude sends the reply to a step of the login, and closes the connection if that has failed.
func (s *session) conclude(reply server.Reply, err error) server.Call {
	if err != nil && !s.LoggedIn() {
		s.FailedLogins.Add(1)
		if s.failed = fmt.Errorf("the login failed: %w", err); s.exchange != nil {
			s.failed = fmt.Errorf("the login of %.100q failed: %w", s.exchange.User, err)
		}
	}
	failed := s.failed
	return server.Call{Finish: func(context.Context) (server.Reply, error) {
		if failed != nil {
			time.Sleep(failureDelay)
		}
		return reply, failed
	}}
}
