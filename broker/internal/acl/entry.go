// Package acl is Kafka's model of access control: who may do what to which resource, from where.
package acl

import (
	"cmp"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	// ClusterName is the name of the one resource of the cluster's type.
	ClusterName = "kafka-cluster"
	// UserPrefix begins the principal of every client.
	UserPrefix = "User:"

	wildcard     = "*"
	everybody    = UserPrefix + wildcard
	maxTextBytes = 512 // of a resource's name, and of a principal

	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed
)

// Pattern names the resources that an entry is about.
type Pattern struct {
	Type kmsg.ACLResourceType        `json:"type"`
	Kind kmsg.ACLResourcePatternType `json:"pattern"`
	Name string                      `json:"name"`
}

// Entry allows or denies one operation.
type Entry struct {
	Pattern
	Principal  string                 `json:"principal"`
	Host       string                 `json:"host"`
	Operation  kmsg.ACLOperation      `json:"operation"`
	Permission kmsg.ACLPermissionType `json:"permission"`
}

// Check refuses an entry that cannot be stored, or could never match.
func (e Entry) Check() error {
	kind, name, typed := strings.Cut(e.Principal, ":")
	_, hostErr := parseHosts(e.Host)
	switch {
	case e.Type < kmsg.ACLResourceTypeTopic || e.Type > kmsg.ACLResourceTypeUser:
		return invalid("an ACL cannot be for the resource type %s", e.Type)
	case e.Kind != literal && e.Kind != prefixed:
		return invalid("an ACL's pattern is LITERAL or PREFIXED, not %s", e.Kind)
	case e.Operation < kmsg.ACLOperationAll || e.Operation > kmsg.ACLOperationDescribeTokens:
		return invalid("an ACL cannot be for the operation %s", e.Operation)
	case e.Permission != kmsg.ACLPermissionTypeAllow && e.Permission != kmsg.ACLPermissionTypeDeny:
		return invalid("an ACL's permission is ALLOW or DENY, not %s", e.Permission)
	case e.Name == "":
		return invalid("an ACL must name a resource")
	case max(len(e.Name), len(e.Principal)) > maxTextBytes || !utf8.ValidString(e.Name) || !utf8.ValidString(e.Principal):
		return invalid("an ACL's resource and principal are UTF-8, of at most %d bytes each", maxTextBytes)
	case e.Type == kmsg.ACLResourceTypeCluster && e.Name != ClusterName:
		return invalid("the cluster's resource is named %s, not %q", ClusterName, e.Name)
	case !typed || kind == "" || name == "":
		return invalid("the principal %q lacks a type or a name; write %sNAME", e.Principal, UserPrefix)
	case kind+":" != UserPrefix && strings.EqualFold(strings.TrimSpace(kind)+":", UserPrefix):
		return invalid("the principal %q would match nobody; write %s%s", e.Principal, UserPrefix, name)
	case e.Host != wildcard && hostErr != nil: // a denial by name would silently deny nobody
		return invalid(`an ACL's host is "*", an IP address or a network such as 10.0.0.0/8, not %.100q`, e.Host)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return refusal.New(kerr.InvalidRequest, format, args...)
}

func parseHosts(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	const mappedBits = 96 // a caller's IPv4 address is never in IPv6's form
	hosts, err := netip.ParsePrefix(text)
	if hosts.Addr().Is4In6() && hosts.Bits() >= mappedBits {
		return hosts.Addr().Unmap().Prefix(hosts.Bits() - mappedBits)
	}
	return hosts, err
}

func (p Pattern) covers(name string) bool {
	return p.Name == name || p.Kind == literal && p.Name == wildcard || p.Kind == prefixed && strings.HasPrefix(name, p.Name)
}

func (e Entry) concerns(c Caller) bool {
	if e.Principal != c.Principal && e.Principal != everybody {
		return false
	}
	if e.Host == wildcard {
		return true
	}
	hosts, _ := parseHosts(e.Host) // Check has
	return hosts.Contains(c.Host)
}

// governs holds Kafka's implications: whoever is allowed to use or change a thing may describe it.
func (e Entry) governs(op kmsg.ACLOperation) bool {
	switch {
	case e.Operation == op || e.Operation == kmsg.ACLOperationAll:
		return true
	case e.Permission == kmsg.ACLPermissionTypeDeny:
		return false
	}
	switch e.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return op == kmsg.ACLOperationDescribe
	default:
		return e.Operation == kmsg.ACLOperationAlterConfigs && op == kmsg.ACLOperationDescribeConfigs
	}
}

func (p Pattern) compare(to Pattern) int {
	return cmp.Or(cmp.Compare(p.Type, to.Type), cmp.Compare(p.Kind, to.Kind), cmp.Compare(p.Name, to.Name))
}

func (e Entry) compare(to Entry) int {
	return cmp.Or(e.Pattern.compare(to.Pattern), cmp.Compare(e.Principal, to.Principal), cmp.Compare(e.Host, to.Host),
		cmp.Compare(e.Operation, to.Operation), cmp.Compare(e.Permission, to.Permission))
}
