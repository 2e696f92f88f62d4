package login

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"testing"
)

// The exchange is RFC 7677's example, so the proof and the signature are not of our own making.
func TestTheRFCsExchange(t *testing.T) {
	const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	salt, _ := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	e := &Exchange{mechanism: SCRAM256, challenge: &challenge{
		credential: SCRAM256.derive("pencil", salt, 4096), binding: "biws", nonce: nonce,
		transcript: "n=user,r=rOprNGfwEbeRWgbNEkqO,r=" + nonce + ",s=" + encode(salt) + ",i=4096",
	}}
	answer, err := e.Step([]byte("c=biws,r=" + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="))
	if err != nil || !e.Done || string(answer) != "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Fatalf("got %q, %v", answer, err)
	}
}

func TestTheNonceMayOnlyHaveMoreInFront(t *testing.T) {
	realm := NewRealm(Mechanisms, map[string]string{"user": "pencil"}, func(string) Credentials { return nil })
	for form, want := range map[string]bool{"NONCE": true, "abcNONCE": true, "NONCEabc": false, "abc": false} {
		e, _ := realm.Begin(string(SCRAM256))
		first, _ := e.Step([]byte("n,,n=user,r=abc"))
		final := "c=biws,r=" + strings.Replace(form, "NONCE", e.challenge.nonce, 1)
		salted, _ := pbkdf2.Key(sha256.New, "pencil", e.challenge.credential.Salt, 4096, sha256.Size)
		proof := SCRAM256.sign(salted, "Client Key")
		subtle.XORBytes(proof, proof, SCRAM256.sign(SCRAM256.digest(proof), "n=user,r=abc,"+string(first)+","+final))
		if _, err := e.Step([]byte(final + ",p=" + encode(proof))); e.Done != want {
			t.Errorf("%s: logged in is %v, with %v", form, e.Done, err)
		}
	}
}
