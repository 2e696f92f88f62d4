package metadata

import (
	"cmp"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// SecurityProtocol is the version that brought ACLs, stored users and further listeners.
const SecurityProtocol = 4

// ChangeACLs removes entries and adds others, which its proposer has checked.
type ChangeACLs struct {
	Remove []acl.Entry `json:"remove,omitempty"`
	Add    []acl.Entry `json:"add,omitempty"`
}

// ChangeUser removes some of a user's credentials and sets others. A user without any is forgotten.
type ChangeUser struct {
	Name   string            `json:"name"`
	Remove []login.Mechanism `json:"remove,omitempty"`
	Set    login.Credentials `json:"set,omitempty"`
}

func (im *Image) changeACLs(c *ChangeACLs) (err error) {
	im.ACLs, err = im.ACLs.Without(c.Remove).With(c.Add)
	return cmp.Or(im.RequireProtocol(SecurityProtocol, "changing ACLs"), err)
}

func (im *Image) changeUser(c *ChangeUser) error {
	credentials := cloned(im.Users[c.Name])
	for _, m := range c.Remove {
		if _, has := credentials[m]; !has {
			return refusal.New(kerr.ResourceNotFound, "the user %q has no stored credential for %s", c.Name, m)
		}
		delete(credentials, m)
	}
	maps.Copy(credentials, c.Set)
	im.Users = cloned(im.Users)
	if im.Users[c.Name] = credentials; len(credentials) == 0 {
		delete(im.Users, c.Name)
	}
	if len(im.Users) > login.MaxUsers {
		return refusal.New(kerr.PolicyViolation, "the cluster stores at most %d users", login.MaxUsers)
	}
	return im.RequireProtocol(SecurityProtocol, "changing users")
}
