package acls

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/agent/internal/shown"
)

type binding struct {
	Resource
	Entry
}

func (b binding) compare(to binding) int {
	return cmp.Or(cmp.Compare(b.Type, to.Type), cmp.Compare(b.Name, to.Name), cmp.Compare(b.Pattern, to.Pattern),
		cmp.Compare(b.Principal, to.Principal), cmp.Compare(b.Host, to.Host), cmp.Compare(b.Operation, to.Operation), cmp.Compare(b.Permission, to.Permission))
}

// List prints the ACLs that pass any of the filters and are for any of the principals. None of either means all.
func List(ctx context.Context, conn kmsg.Requestor, out io.Writer, filters []Resource, principals []string, asJSON bool) error {
	all, err := find(ctx, conn, filters)
	if err != nil {
		return err
	}
	var text strings.Builder
	chosen := []binding{}
	for _, principal := range principals {
		principal = strings.TrimSpace(principal)
		own := slices.DeleteFunc(slices.Clone(all), func(b binding) bool { return b.Principal != principal })
		fmt.Fprintf(&text, "ACLs for principal `%s`\n", principal)
		printByResource(&text, own)
		chosen = append(chosen, own...)
	}
	if len(principals) == 0 {
		printByResource(&text, all)
		chosen = append(chosen, all...)
	}
	if asJSON {
		return shown.PrintJSON(out, chosen)
	}
	_, err = io.WriteString(out, text.String())
	return err
}

func printByResource(text *strings.Builder, sorted []binding) {
	for len(sorted) > 0 {
		set := Set{Resource: sorted[0].Resource}
		for ; len(sorted) > 0 && sorted[0].Resource == set.Resource; sorted = sorted[1:] {
			set.Entries = append(set.Entries, sorted[0].Entry)
		}
		fmt.Fprintf(text, "Current ACLs for resource `%s`:\n%s\n", set.Resource, set.lines())
	}
}

// find returns each ACL once, sorted.
func find(ctx context.Context, conn kmsg.Requestor, filters []Resource) (all []binding, err error) {
	if len(filters) == 0 {
		filters = []Resource{{Type: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny}}
	}
	for _, f := range filters {
		request := kmsg.DescribeACLsRequest{
			ResourceType: f.Type, ResourceName: f.nameFilter(), ResourcePatternType: f.Pattern,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
		response, err := request.RequestWith(ctx, conn)
		if err == nil {
			err = kafkacli.Refusal(response.ErrorCode, response.ErrorMessage, "Describe")
		}
		if err != nil {
			return nil, err
		}
		for _, r := range response.Resources {
			for _, e := range r.ACLs {
				all = append(all, binding{Resource{r.ResourceType, r.ResourceName, r.ResourcePatternType}, Entry{e.Principal, e.Host, e.Operation, e.PermissionType}})
			}
		}
	}
	slices.SortFunc(all, binding.compare)
	return slices.Compact(all), nil
}
