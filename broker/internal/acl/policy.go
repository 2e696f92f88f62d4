package acl

import (
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Caller is who asks.
type Caller struct {
	Principal string
	Host      netip.Addr
}

// Policy is a broker's part in the decision.
type Policy struct {
	SuperUsers   []string // principals
	AllowIfNoACL bool     // for a resource that no entry is about
}

// Allows decides as Kafka does: a super user may do all, and otherwise one denial outweighs every allowance.
func (p *Policy) Allows(l List, c Caller, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	if slices.Contains(p.SuperUsers, c.Principal) {
		return true
	}
	covered, allowed := false, false
	for entries := range l.covering(kind, name) {
		own, deniedAlone := entries.of(c.Principal).decide(c, op)
		shared, deniedToAll := entries.of(everybody).decide(c, op)
		if deniedAlone || deniedToAll {
			return false
		}
		covered, allowed = true, allowed || own || shared
	}
	return allowed || !covered && p.AllowIfNoACL
}

func (l List) decide(c Caller, op kmsg.ACLOperation) (allowed, denied bool) {
	for _, e := range l {
		if e.governs(op) && e.concerns(c) {
			if e.Permission == kmsg.ACLPermissionTypeDeny {
				return false, true
			}
			allowed = true
		}
	}
	return allowed, false
}

// AllowsSome reports whether there can be a resource of this kind on which the operation is allowed.
func (p *Policy) AllowsSome(l List, c Caller, op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	const unlisted = "\xff" // is in no entry, since those are UTF-8
	return p.Allows(l, c, op, kind, unlisted) || slices.ContainsFunc(l, func(e Entry) bool {
		if e.Type != kind || e.Permission != kmsg.ACLPermissionTypeAllow || !e.governs(op) || !e.concerns(c) {
			return false
		}
		return p.Allows(l, c, op, kind, e.Name) || e.Kind == prefixed && p.Allows(l, c, op, kind, e.Name+unlisted)
	})
}
