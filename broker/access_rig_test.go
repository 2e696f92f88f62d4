package broker_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace/millrace/broker"
)

func passwordOf(user string) string { return user + "-sesame" }

// guard makes these users and the super user admin log in.
func guard(config broker.Config, users ...string) broker.Config {
	config.SASL, config.ACL = &broker.SASL{Users: map[string]string{}}, &broker.ACL{SuperUsers: []string{"admin"}}
	for _, user := range append(users, "admin") {
		config.SASL.Users[user] = passwordOf(user)
	}
	return config
}

func (c *conn) handshake(version int16, mechanism string) *kmsg.SASLHandshakeResponse {
	c.t.Helper()
	return c.ask(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse)
}

func (c *conn) authenticate(token []byte) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	return c.ask(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token}).(*kmsg.SASLAuthenticateResponse)
}

// tryLogin runs franz-go's side of the exchange, which checks the server's signature too.
func (c *conn) tryLogin(mechanism sasl.Mechanism) int16 {
	c.t.Helper()
	if code := c.handshake(1, mechanism.Name()).ErrorCode; code != 0 {
		return code
	}
	session, token, err := mechanism.Authenticate(c.t.Context(), "")
	for done := false; !done; {
		must(c.t, err)
		resp := c.authenticate(token)
		if resp.ErrorCode != 0 {
			return resp.ErrorCode
		}
		done, token, err = session.Challenge(resp.SASLAuthBytes)
	}
	must(c.t, err)
	return 0
}

func (c *conn) as(user string) *conn {
	c.t.Helper()
	equal(c.t, "the login of "+user, c.tryLogin(plain.Auth{User: user, Pass: passwordOf(user)}.AsMechanism()), 0)
	return c
}

type right struct {
	op   kmsg.ACLOperation
	kind kmsg.ACLResourceType
	name string
}

func (r right) to(user string) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: r.kind, ResourceName: r.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: r.op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func onTopic(op kmsg.ACLOperation, name string) right {
	return right{op, kmsg.ACLResourceTypeTopic, name}
}

func (c *conn) tryGrant(creations ...kmsg.CreateACLsRequestCreation) []int16 {
	c.t.Helper()
	return errorCodes(c.ask(&kmsg.CreateACLsRequest{Version: 3, Creations: creations}))
}

func (c *conn) grant(creations ...kmsg.CreateACLsRequestCreation) {
	c.t.Helper()
	for _, code := range c.tryGrant(creations...) {
		c.t.Fatal(kerr.ErrorForCode(code))
	}
}

func allACLs() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func (c *conn) countACLs() (count int) {
	c.t.Helper()
	for _, r := range c.ask(allACLs()).(*kmsg.DescribeACLsResponse).Resources {
		count += len(r.ACLs)
	}
	return count
}

func revocation(user string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new("User:" + user),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}

// storeUser takes Kafka's number for the mechanism.
func storeUser(t testing.TB, user, password string, mechanism int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	newHash, salt := sha256.New, []byte("sixteen bytes...")
	if mechanism == 2 {
		newHash = sha512.New
	}
	salted, err := pbkdf2.Key(newHash, password, salt, 4096, newHash().Size())
	must(t, err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: mechanism, Iterations: 4096, Salt: salt, SaltedPassword: salted},
	}}
}

// errorCodes returns those of a reply that are not 0, at any depth, and none that its version lacks.
func errorCodes(resp any) (codes []int16) {
	switch value := reflect.Indirect(reflect.ValueOf(resp)); value.Kind() {
	case reflect.Slice:
		for _, item := range value.Seq2() {
			codes = append(codes, errorCodes(item.Interface())...)
		}
	case reflect.Struct:
		for field, item := range value.Fields() {
			if field.Name == "ErrorCode" && item.Int() != 0 {
				codes = append(codes, int16(item.Int()))
			} else if item.Kind() == reflect.Slice {
				codes = append(codes, errorCodes(item.Interface())...)
			}
		}
	}
	return codes
}
