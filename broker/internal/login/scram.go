package login

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

// The messages of RFC 5802, without channel binding. Extensions are signed, and otherwise ignored.
var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=([^,]*))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$`)
	unescaper   = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// challenge is what SCRAM's first round leaves for the second.
type challenge struct {
	credential Credential
	binding    string // what the client must repeat
	nonce      string
	transcript string
}

func (e *Exchange) pose(message string) ([]byte, error) {
	found := clientFirst.FindStringSubmatch(message)
	if found == nil {
		return nil, e.malformed("it is no client-first message")
	}
	header, actingAs, bare, user, nonce := found[1], found[2], found[3], found[4], found[5]
	if err := e.claim(unescaper.Replace(actingAs), unescaper.Replace(user)); err != nil {
		return nil, err
	}
	c := &challenge{credential: e.realm.credential(e.mechanism, e.User), binding: encode([]byte(header)), nonce: nonce + rand.Text()}
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", c.nonce, encode(c.credential.Salt), c.credential.Iterations)
	c.transcript, e.challenge = bare+","+reply, c
	return []byte(reply), nil
}

// verify takes a nonce that only ends in ours, as Kafka does: librdkafka before 2.6.1 puts its own in
// front again. That is why this is not xdg-go/scram's server, which refuses those clients.
func (e *Exchange) verify(message string) ([]byte, error) {
	c, m, found := e.challenge, e.mechanism, clientFinal.FindStringSubmatch(message)
	if found == nil || found[2] != c.binding || !strings.HasSuffix(found[3], c.nonce) {
		return nil, e.malformed("it is no client-final message of this exchange")
	}
	signed := c.transcript + "," + found[1]
	key := m.sign(c.credential.StoredKey, signed)
	proof, err := base64.StdEncoding.DecodeString(found[4])
	if err != nil || len(proof) != len(key) {
		return nil, errWrong
	}
	subtle.XORBytes(key, key, proof)
	if e.Done = c.credential.matches(m.digest(key)); !e.Done {
		return nil, errWrong
	}
	return []byte("v=" + encode(m.sign(c.credential.ServerKey, signed))), nil
}

func encode(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
