package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/acls"
	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/agent/internal/prompt"
)

var (
	aclChangeFlags = []string{"allow-principal", "deny-principal", "allow-host", "deny-host", "operation", "producer", "consumer", "idempotent"}
	aclListFlags   = []string{"principal", "json"}
)

type aclsFlags struct {
	acls.Flags
	client            clientFlags
	add, remove, list bool
	principals        []string
	force, json       bool
}

func newACLsCommand() *cobra.Command {
	var f aclsFlags
	cmd := &cobra.Command{
		Use:     "acls (--add | --remove | --list)",
		Short:   "Manage ACLs, in place of kafka-acls.sh",
		Example: "  agent acls --command-config admin.properties --add --allow-principal User:shipper --producer --topic logs",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.add, "add", false, "add ACLs")
	flags.BoolVar(&f.remove, "remove", false, "remove ACLs; with no principal, all of the resources'")
	flags.BoolVar(&f.list, "list", false, "list ACLs; with no resource, all")
	flags.StringArrayVar(&f.Topics, "topic", nil, "a topic's `name`, or '*'; repeats")
	flags.StringArrayVar(&f.Groups, "group", nil, "a group's `name`, or '*'; repeats")
	flags.StringArrayVar(&f.TransactionalIDs, "transactional-id", nil, "a transactional `id`, or '*'; repeats")
	flags.BoolVar(&f.Cluster, "cluster", false, "the cluster itself")
	flags.StringVar(&f.PatternType, "resource-pattern-type", "literal", "`how` names count: literal or prefixed; to list or remove, also any or match")
	flags.StringArrayVar(&f.AllowPrincipals, "allow-principal", nil, "whom to allow, as `User:NAME` or 'User:*'; repeats")
	flags.StringArrayVar(&f.DenyPrincipals, "deny-principal", nil, "whom to deny, as `User:NAME` or 'User:*'; repeats")
	flags.StringArrayVar(&f.AllowHosts, "allow-host", nil, "allow only from this IP `address`; repeats")
	flags.StringArrayVar(&f.DenyHosts, "deny-host", nil, "deny only from this IP `address`; repeats")
	flags.StringArrayVar(&f.Operations, "operation", nil, "an `operation`, such as Read, Write or Describe; repeats; unset: All")
	flags.BoolVar(&f.Producer, "producer", false, "Write, Create and Describe on the topics; Write and Describe on the transactional ids")
	flags.BoolVar(&f.Consumer, "consumer", false, "Read and Describe on the topics; Read on the groups")
	flags.BoolVar(&f.Idempotent, "idempotent", false, "with --producer, also IdempotentWrite on the cluster")
	flags.StringArrayVar(&f.principals, "principal", nil, "list only the ACLs of `User:NAME`; repeats")
	flags.BoolVar(&f.force, "force", false, "remove without asking")
	flags.BoolVar(&f.json, "json", false, "print the list as JSON")
	f.client.register(cmd, nil)
	return cmd
}

func (f *aclsFlags) run(cmd *cobra.Command) error {
	if err := f.checkAction(cmd); err != nil {
		return err
	}
	target, err := f.client.target(cmd)
	if err != nil {
		return err
	}
	if f.list {
		return f.runList(cmd, target)
	}
	sets, err := f.Sets()
	switch {
	case err != nil:
		return usageError{err}
	case f.add:
		return runAddACLs(cmd, target, sets)
	default:
		return f.runRemove(cmd, target, sets)
	}
}

func (f *aclsFlags) checkAction(cmd *cobra.Command) error {
	chosen := slices.DeleteFunc([]string{"add", "remove", "list"}, func(name string) bool { return !isSet(cmd, name) })
	if len(chosen) != 1 {
		return usageErrorf("give exactly one of --add, --remove, --list")
	}
	foreign := aclListFlags
	if f.list {
		foreign = aclChangeFlags
	}
	if i := slices.IndexFunc(foreign, cmd.Flags().Changed); i >= 0 {
		return usageErrorf("--%s does not go with --%s", foreign[i], chosen[0])
	}
	return nil
}

func (f *aclsFlags) runList(cmd *cobra.Command, target kafkacli.Target) error {
	filters, err := f.Resources()
	if err = errors.Join(err, acls.CheckPrincipals(f.principals)); err != nil {
		return usageError{err}
	}
	conn, err := target.DialAny(cmd.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	return acls.List(cmd.Context(), conn, cmd.OutOrStdout(), filters, f.principals, f.json)
}

func runAddACLs(cmd *cobra.Command, target kafkacli.Target, sets []acls.Set) error {
	switch first := sets[0]; {
	case len(first.Entries) == 0:
		return usageErrorf("--add needs --allow-principal or --deny-principal")
	case first.Pattern != kmsg.ACLResourcePatternTypeLiteral && first.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return usageErrorf("with --add, --resource-pattern-type is literal or prefixed")
	}
	for _, set := range sets {
		if err := set.CheckMatchable(); err != nil {
			return usageError{err}
		}
	}
	conn, err := target.DialAny(cmd.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	return acls.Add(cmd.Context(), conn, cmd.OutOrStdout(), sets)
}

// runRemove asks all its questions first, so that one without an answer leaves everything as it was.
func (f *aclsFlags) runRemove(cmd *cobra.Command, target kafkacli.Target, sets []acls.Set) (err error) {
	if !f.force {
		if sets, err = confirmRemoval(cmd, sets); err != nil || len(sets) == 0 {
			return err
		}
	}
	conn, err := target.DialAny(cmd.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	removed, err := acls.Remove(cmd.Context(), conn, sets)
	if err == nil && removed == 0 {
		printWarning(cmd, "no ACL matches, so none was removed; operation, host and pattern type must be as --list shows them")
	}
	return err
}

func confirmRemoval(cmd *cobra.Command, sets []acls.Set) (confirmed []acls.Set, err error) {
	answers := bufio.NewScanner(cmd.InOrStdin())
	for _, set := range sets {
		switch yes, err := prompt.Confirm(cmd.Context(), answers, cmd.ErrOrStderr(), set.Question()); {
		case errors.Is(err, prompt.ErrNoAnswer):
			return nil, fmt.Errorf("%w, so nothing was removed; --force removes without asking", err)
		case err != nil:
			return nil, err
		case yes:
			confirmed = append(confirmed, set)
		}
	}
	return confirmed, nil
}
