package acls

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	read, write, create = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate
	describe, alter     = kmsg.ACLOperationDescribe, kmsg.ACLOperationAlter
	erase, everything   = kmsg.ACLOperationDelete, kmsg.ACLOperationAll
	describeConfigs     = kmsg.ACLOperationDescribeConfigs
	alterConfigs        = kmsg.ACLOperationAlterConfigs
	idempotentWrite     = kmsg.ACLOperationIdempotentWrite
)

type operations = []kmsg.ACLOperation

// kinds has, for each type of resource, the operations that it has beside All, and those that each role needs.
var kinds = map[kmsg.ACLResourceType]struct{ valid, producer, consumer operations }{
	kmsg.ACLResourceTypeTopic: {
		operations{read, write, create, describe, erase, alter, describeConfigs, alterConfigs},
		operations{write, create, describe}, operations{read, describe},
	},
	kmsg.ACLResourceTypeGroup:           {operations{read, describe, erase, describeConfigs, alterConfigs}, nil, operations{read}},
	kmsg.ACLResourceTypeTransactionalId: {operations{write, describe}, operations{write, describe}, nil},
	kmsg.ACLResourceTypeCluster: {
		operations{create, kmsg.ACLOperationClusterAction, describeConfigs, alterConfigs, idempotentWrite, alter, describe},
		operations{idempotentWrite}, nil,
	},
}

// Flags are those of kafka-acls.sh that say which ACLs are meant.
type Flags struct {
	Topics, Groups, TransactionalIDs []string
	Cluster                          bool
	PatternType                      string

	AllowPrincipals, AllowHosts    []string
	DenyPrincipals, DenyHosts      []string
	Operations                     []string
	Producer, Consumer, Idempotent bool
}

// Resources returns those that the flags name.
func (f Flags) Resources() (all []Resource, err error) {
	pattern, err := kmsg.ParseACLResourcePatternType(f.PatternType)
	if err != nil {
		return nil, fmt.Errorf("--resource-pattern-type is literal, prefixed, any or match, not %q", f.PatternType)
	}
	kindOf := []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId}
	for i, names := range [][]string{f.Topics, f.Groups, f.TransactionalIDs} {
		for _, name := range names {
			if name = strings.TrimSpace(name); name == "" {
				return nil, errors.New("a resource's name is empty; '*' stands for all")
			}
			all = appendNew(all, Resource{kindOf[i], name, pattern})
		}
	}
	if f.Cluster || f.Idempotent {
		all = append(all, Resource{kmsg.ACLResourceTypeCluster, "kafka-cluster", kmsg.ACLResourcePatternTypeLiteral})
	}
	return all, nil
}

// CheckMatchable refuses a resource that no topic can be. Brokers store its ACLs, and a denial then denies nothing.
func (r Resource) CheckMatchable() error {
	isAll := r.Name == "*" && r.Pattern == kmsg.ACLResourcePatternTypeLiteral
	isDots := r.Name == "." || r.Name == ".." // a sound prefix
	if r.Type != kmsg.ACLResourceTypeTopic || isAll || isDots || kafkaclient.CheckTopic(r.Name) == nil {
		return nil
	}
	return fmt.Errorf("%q would match no topic; repeat --topic for several, give a prefix without a * and with "+
		"--resource-pattern-type prefixed, or a literal '*' for all", r.Name)
}

// Sets returns the ACLs to add or to remove. If the flags name only resources, the sets have no entries.
func (f Flags) Sets() (sets []Set, err error) {
	resources, err := f.Resources()
	if err != nil {
		return nil, err
	}
	if len(resources) == 0 {
		return nil, errors.New("name a resource with --topic, --group, --transactional-id or --cluster")
	}
	if err := errors.Join(f.checkRoles(), f.checkPrincipals()); err != nil {
		return nil, err
	}
	for _, resource := range resources {
		wanted, err := f.operationsOn(resource.Type)
		if err != nil {
			return nil, err
		}
		sets = append(sets, Set{resource, append(
			entries(f.AllowPrincipals, f.AllowHosts, wanted, kmsg.ACLPermissionTypeAllow),
			entries(f.DenyPrincipals, f.DenyHosts, wanted, kmsg.ACLPermissionTypeDeny)...,
		)})
	}
	return sets, nil
}

func (f Flags) hasRole() bool { return f.Producer || f.Consumer }

// checkRoles leaves no resource without an operation, which to remove would mean all of its ACLs.
func (f Flags) checkRoles() error {
	switch {
	case f.Idempotent && !f.Producer:
		return errors.New("--idempotent needs --producer")
	case !f.hasRole():
		return nil
	case len(f.Operations)+len(f.DenyPrincipals) > 0:
		return errors.New("--producer and --consumer go with neither --operation nor --deny-principal")
	case len(f.Topics) == 0:
		return errors.New("--producer and --consumer need --topic")
	case f.Consumer != (len(f.Groups) > 0):
		return errors.New("--consumer needs --group, and --producer alone takes none")
	case !f.Producer && len(f.TransactionalIDs) > 0:
		return errors.New("--transactional-id is for --producer, not for --consumer alone")
	case f.Cluster && !f.Idempotent:
		return errors.New("--producer and --consumer need nothing on --cluster, except with --idempotent")
	}
	return nil
}

// checkPrincipals is stricter than Kafka's script, where --remove --operation Read without one removes every ACL of the resource.
func (f Flags) checkPrincipals() error {
	all := slices.Concat(f.AllowPrincipals, f.DenyPrincipals)
	switch {
	case len(f.AllowHosts) > 0 && len(f.AllowPrincipals) == 0:
		return errors.New("--allow-host needs --allow-principal; 'User:*' is everybody")
	case len(f.DenyHosts) > 0 && len(f.DenyPrincipals) == 0:
		return errors.New("--deny-host needs --deny-principal; 'User:*' is everybody")
	case len(all) == 0 && (f.hasRole() || len(f.Operations) > 0):
		return errors.New("say for whom, with --allow-principal or --deny-principal")
	}
	return CheckPrincipals(all)
}

// CheckPrincipals refuses one that lacks its type.
func CheckPrincipals(all []string) error {
	for _, principal := range all {
		if kind, name, _ := strings.Cut(strings.TrimSpace(principal), ":"); kind == "" || name == "" {
			return fmt.Errorf("%q is no principal; write it as User:NAME", principal)
		} else if kind != "User" && strings.EqualFold(kind, "User") {
			return fmt.Errorf("%q would match nobody; write it as User:%s", principal, name)
		}
	}
	return nil
}

func (f Flags) operationsOn(resource kmsg.ACLResourceType) (wanted operations, err error) {
	kind := kinds[resource]
	if f.Producer {
		wanted = append(wanted, kind.producer...)
	}
	if f.Consumer {
		wanted = append(wanted, kind.consumer...)
	}
	for _, name := range f.Operations {
		operation, _ := kmsg.ParseACLOperation(name)
		if operation != everything && !slices.Contains(kind.valid, operation) {
			return nil, fmt.Errorf("a %s has no operation %q; it has ALL and %v", resource, name, kind.valid)
		}
		wanted = append(wanted, operation)
	}
	if len(wanted) == 0 {
		return operations{everything}, nil
	}
	return wanted, nil
}

func entries(principals, hosts []string, wanted operations, permission kmsg.ACLPermissionType) (all []Entry) {
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	for _, principal := range principals {
		for _, host := range hosts {
			for _, operation := range wanted {
				all = appendNew(all, Entry{strings.TrimSpace(principal), strings.TrimSpace(host), operation, permission})
			}
		}
	}
	return all
}

func appendNew[T comparable](all []T, item T) []T {
	if slices.Contains(all, item) {
		return all
	}
	return append(all, item)
}
