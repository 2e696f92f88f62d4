package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

var errUserTwice = refusal.New(kerr.DuplicateResource, "the request names this user more than once")

// describeUsers shows the mechanisms and iterations of stored users. No names ask for all.
func (s *session) describeUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	resp, users := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse(), s.Controller.Image().Users
	denied := s.need(toDescribe, theCluster)
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(denied)
	var names []string
	for _, user := range req.Users {
		names = append(names, user.Name)
	}
	if names == nil && denied == nil {
		names = slices.Sorted(maps.Keys(users))
	}
	eachOnce(names, func(name string) string { return name }, func(name string, err error) {
		if err != nil {
			err = errUserTwice
		} else if users[name] == nil {
			err = refusal.New(kerr.ResourceNotFound, "the user %q has no stored credential", name)
		}
		out := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
		if out.ErrorCode, out.ErrorMessage = refusal.Describe(cmp.Or(denied, err)); out.ErrorCode == 0 {
			for _, m := range slices.Sorted(maps.Keys(users[name])) {
				out.CredentialInfos = append(out.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: m.Number(), Iterations: users[name][m].Iterations})
			}
		}
		resp.Results = append(resp.Results, out)
	})
	return resp
}

// userChange is the first thing that a request asks for one user. As in Kafka, it is refused if the request names the
// user again, even for another mechanism, but its own faults come first.
type userChange struct {
	metadata.ChangeUser
	err      error
	repeated bool
}

// alterUsers stores and removes SCRAM credentials. Connections that have logged in stay.
func (s *session) alterUsers(req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	denied, changes := s.need(toAlter, theCluster), map[string]*userChange{}
	note := func(name string, mechanism int8, fill func(*userChange, login.Mechanism)) {
		if first := changes[name]; first != nil {
			first.repeated = true
			return
		}
		m, err := login.SCRAMByNumber(mechanism)
		c := &userChange{ChangeUser: metadata.ChangeUser{Name: name, Set: login.Credentials{}}, err: cmp.Or(denied, login.CheckName(name), err)}
		if changes[name] = c; c.err == nil {
			fill(c, m)
		}
	}
	for _, d := range req.Deletions {
		note(d.Name, d.Mechanism, func(c *userChange, m login.Mechanism) { c.Remove = []login.Mechanism{m} })
	}
	for _, u := range req.Upsertions {
		note(u.Name, u.Mechanism, func(c *userChange, m login.Mechanism) {
			c.Set[m], c.err = m.NewCredential(u.Salt, u.Iterations, u.SaltedPassword)
		})
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		out := kmsg.AlterUserSCRAMCredentialsResponseResult{User: name}
		out.ErrorCode, out.ErrorMessage = refusal.Describe(s.alterUser(changes[name]))
		resp.Results = append(resp.Results, out)
	}
	return resp
}

func (s *session) alterUser(c *userChange) error {
	if c.err != nil {
		return c.err
	}
	_, err := s.change(metadata.Command{ChangeUser: &c.ChangeUser}, c.repeated)
	if c.repeated {
		return cmp.Or[error](err, errUserTwice)
	}
	if err == nil {
		s.Logger.Info("changed a user", "by", s.caller.Principal, "user", c.Name, "set", slices.Sorted(maps.Keys(c.Set)), "removed", c.Remove)
	}
	return err
}
