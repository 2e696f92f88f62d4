package acls

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

var errIncomplete = errors.New("the broker's answer is incomplete")

// Add creates the ACLs in one request, and prints those that the broker took. One that exists is no error.
func Add(ctx context.Context, conn kmsg.Requestor, out io.Writer, sets []Set) error {
	var request kmsg.CreateACLsRequest
	for _, s := range sets {
		for _, e := range s.Entries {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: s.Type, ResourceName: s.Name, ResourcePatternType: s.Pattern,
				Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission,
			})
		}
	}
	response, err := request.RequestWith(ctx, conn)
	if err != nil {
		return err
	}
	results := response.Results
	if len(results) != len(request.Creations) {
		return errIncomplete
	}
	var failed failures
	for _, s := range sets {
		added := Set{Resource: s.Resource}
		for i, e := range s.Entries {
			if !failed.note(results[i].ErrorCode, results[i].ErrorMessage) {
				added.Entries = append(added.Entries, e)
			}
		}
		if results = results[len(s.Entries):]; len(added.Entries) > 0 {
			fmt.Fprintf(out, "Adding ACLs for resource `%s`: \n %s\n", s.Resource, added.lines())
		}
	}
	return failed.join()
}

// Remove deletes the ACLs that match, or all of a resource whose set has no entries, and returns how many those were.
func Remove(ctx context.Context, conn kmsg.Requestor, sets []Set) (removed int, err error) {
	var request kmsg.DeleteACLsRequest
	for _, s := range sets {
		filter := kmsg.DeleteACLsRequestFilter{
			ResourceType: s.Type, ResourceName: &s.Name, ResourcePatternType: s.Pattern,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
		if len(s.Entries) == 0 {
			request.Filters = append(request.Filters, filter)
		}
		for _, e := range s.Entries {
			filter.Principal, filter.Host, filter.Operation, filter.PermissionType = &e.Principal, &e.Host, e.Operation, e.Permission
			request.Filters = append(request.Filters, filter)
		}
	}
	response, err := request.RequestWith(ctx, conn)
	if err != nil {
		return 0, err
	}
	if len(response.Results) != len(request.Filters) {
		return 0, errIncomplete
	}
	var failed failures
	for _, result := range response.Results {
		failed.note(result.ErrorCode, result.ErrorMessage)
		for _, match := range result.MatchingACLs {
			if !failed.note(match.ErrorCode, match.ErrorMessage) {
				removed++
			}
		}
	}
	return removed, failed.join()
}

// failures are the distinct reasons for which parts of a change were refused.
type failures []string

func (f *failures) note(code int16, message *string) (refused bool) {
	err := kafkacli.Refusal(code, message, "Alter")
	if err != nil {
		*f = appendNew(*f, err.Error())
	}
	return err != nil
}

func (f *failures) join() (all error) {
	for _, reason := range *f {
		all = errors.Join(all, errors.New(reason))
	}
	return all
}
