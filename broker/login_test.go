package broker_test

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func mechanisms(user, password string) []sasl.Mechanism {
	salted := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()}
}

func TestEachMechanismAdmitsOnlyTheRightPassword(t *testing.T) {
	const user, password = "运维,a=b", "pässword ²" // SCRAM escapes the name, and SASLprep would change the password
	config := guard(newConfig(t))
	config.SASL.Users[user], config.ACL.SuperUsers = password+"\r\n", []string{"User:" + user}
	r := startWith(t, config)
	for _, m := range mechanisms(user, password) {
		c := dial(t, r.broker.Addr())
		expectCode(t, m.Name(), c.tryLogin(m), nil)
		c.create(m.Name())
		expectCode(t, "a second handshake", c.handshake(1, "PLAIN").ErrorCode, kerr.IllegalSaslState)
	}
	for _, m := range slices.Concat(mechanisms(user, "guess-of-mine"), mechanisms("stranger", password)) {
		c := dial(t, r.broker.Addr())
		expectCode(t, m.Name(), c.tryLogin(m), kerr.SaslAuthenticationFailed)
		c.expectClosed()
	}
	equal(t, "the failures that name the user", r.log.count(`the login of \"stranger\" failed`), 3)
	equal(t, "a password is logged", r.log.has("guess-of-mine") || r.log.has("pässword"), false)
}

func (c *conn) sendRaw(token []byte) {
	c.t.Helper()
	_, err := c.Write(kbin.AppendBytes(nil, token))
	must(c.t, err)
}

func TestTheOldHandshakeIsFollowedByBareTokens(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	asItself := plain.Auth{Zid: "admin", User: "admin", Pass: passwordOf("admin")}.AsMechanism()
	for _, m := range append(mechanisms("admin", passwordOf("admin")), asItself) {
		c := dial(t, r.broker.Addr())
		expectCode(t, "the handshake", c.handshake(0, m.Name()).ErrorCode, nil)
		session, token, err := m.Authenticate(t.Context(), "")
		for done := false; !done && err == nil; done, token, err = session.Challenge(token) {
			var length uint32
			c.sendRaw(token)
			must(t, binary.Read(c, binary.BigEndian, &length))
			token = make([]byte, length)
			_, err := io.ReadFull(c, token)
			must(t, err)
		}
		must(t, err)
		equal(t, "the brokers", len(c.metadata().Brokers), 1)
	}
	r.handshake(0, "PLAIN")
	r.sendRaw([]byte("\x00admin\x00wrong"))
	r.expectClosed()
}

func TestAFailedStepEndsTheLogin(t *testing.T) {
	config := guard(newConfig(t), "guest")
	config.SASL.Mechanisms = []string{"plain", "SCRAM-SHA-512"}
	r := startWith(t, config)
	refused := r.handshake(1, "SCRAM-SHA-256")
	expectCode(t, "a mechanism that is not offered", refused.ErrorCode, kerr.UnsupportedSaslMechanism)
	equal(t, "the offer", strings.Join(refused.SupportedMechanisms, " "), "PLAIN SCRAM-SHA-512")
	r.expectClosed()

	c := dial(t, r.broker.Addr())
	expectCode(t, "a token before the handshake", c.authenticate([]byte("\x00admin\x00"+passwordOf("admin"))).ErrorCode, kerr.IllegalSaslState)
	c.expectClosed()

	for mechanism, tokens := range map[string][]string{
		"PLAIN":         {"", "\x00admin\x00", "admin\x00guest\x00" + passwordOf("guest")},
		"SCRAM-SHA-512": {"", "p=tls-unique,,n=admin,r=a", "n,a=admin,n=guest,r=a"},
	} {
		for _, token := range tokens {
			c := dial(t, r.broker.Addr())
			c.handshake(1, mechanism)
			// A guess that is already on its way gets no second try.
			bad, good := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00admin\x00" + passwordOf("admin"))}
			format := kmsg.NewRequestFormatter()
			_, err := c.Write(append(format.AppendRequest(nil, bad, 2), format.AppendRequest(nil, good, 3)...))
			must(t, err)
			expectCode(t, token, c.receive(bad).(*kmsg.SASLAuthenticateResponse).ErrorCode, kerr.SaslAuthenticationFailed)
			c.expectClosed()
		}
	}
}

func TestAnUnknownUserIsChallengedLikeAKnownOne(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	saltOf := func(user string) string {
		c := dial(t, r.broker.Addr())
		c.handshake(1, "SCRAM-SHA-256")
		_, salt, _ := strings.Cut(string(c.authenticate([]byte("n,,n="+user+",r=abc")).SASLAuthBytes), ",s=")
		return salt
	}
	equal(t, "the salt of a second try", saltOf("ghost"), saltOf("ghost"))
	equal(t, "its length", len(saltOf("ghost")), len(saltOf("admin")))
	equal(t, "two users share a salt", saltOf("ghost") == saltOf("admin"), false)
}

func TestAStrangerMaySendOnlyLittle(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	_, err := r.Write(kbin.AppendInt32(nil, 16<<10+1))
	must(t, err)
	r.expectClosed()
	equal(t, "the reason is logged", r.log.has("the limit before logging in is 16384"), true)
	c := dial(t, r.broker.Addr()).as("admin")
	c.create("logs")
	c.produce("logs", batch(padded("large", 100_000)))
}

func TestStoredUsersLogInUntilTheyAreRemoved(t *testing.T) {
	r := startWith(t, guard(newConfig(t)))
	codesOf := func(user, password string) (codes [3]int16) {
		for i, m := range mechanisms(user, password) {
			codes[i] = dial(t, r.broker.Addr()).tryLogin(m)
		}
		return codes
	}
	expect := func(what string, req kmsg.Request, want *kerr.Error) {
		t.Helper()
		expectCode(t, what, append(errorCodes(r.ask(req)), 0)[0], want)
	}
	failed := kerr.SaslAuthenticationFailed.Code
	r.as("admin")
	expect("storing", storeUser(t, "app", "first", 1), nil)
	equal(t, "the logins", codesOf("app", "first"), [3]int16{0, 0, failed})
	expect("storing a name that the settings have", storeUser(t, "admin", "usurped", 2), nil)
	equal(t, "the logins with the stored password", codesOf("admin", "usurped"), [3]int16{failed, failed, failed})

	weak, twice := storeUser(t, "app", "weak", 2), storeUser(t, "app", "twice", 2)
	weak.Upsertions[0].Iterations, twice.Upsertions = 1, append(twice.Upsertions, twice.Upsertions...)
	expect("too few iterations", weak, kerr.UnacceptableCredential)
	expect("one mechanism twice", twice, kerr.DuplicateResource)
	both, swap := storeUser(t, "app", "both", 1), storeUser(t, "app", "swap", 2)
	both.Upsertions = append(both.Upsertions, swap.Upsertions...)
	expect("two mechanisms", both, kerr.DuplicateResource)
	swap.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "app", Mechanism: 1}}
	expect("one mechanism for another", swap, kerr.DuplicateResource)
	swap.Deletions[0].Mechanism = 2
	expect("a repeat after a fault", swap, kerr.ResourceNotFound)
	expect("no such mechanism", storeUser(t, "app", "p", 3), kerr.UnsupportedSaslMechanism)
	expect("no name", storeUser(t, "", "p", 1), kerr.UnacceptableCredential)

	r = r.restart()
	r.as("admin")
	described := r.ask(&kmsg.DescribeUserSCRAMCredentialsRequest{}).(*kmsg.DescribeUserSCRAMCredentialsResponse).Results
	equal(t, "the users", len(described), 2)
	equal(t, "the credentials of "+described[1].User, len(described[1].CredentialInfos), 1)
	equal(t, "the logins after a restart", codesOf("app", "first"), [3]int16{0, 0, failed})
	removal := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "app", Mechanism: 1}}}
	expect("removing", removal, nil)
	expect("removing again", removal, kerr.ResourceNotFound)
	equal(t, "the logins of a removed user", codesOf("app", "first"), [3]int16{failed, failed, failed})
}
