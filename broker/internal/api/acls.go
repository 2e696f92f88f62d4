package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	// maxFilters bounds the work of one DeleteAcls, each of whose filters looks at every ACL.
	maxFilters = 1000
	// maxRemovals is the limit on the ACLs that one DeleteAcls matches, as in Kafka.
	maxRemovals = 10_000
)

// needACLs refuses a broker that would not enforce them.
func (s *session) needACLs(op kmsg.ACLOperation) error {
	if s.Policy == nil {
		return refusal.New(kerr.SecurityDisabled, "No Authorizer is configured on the broker: its broker block has no acl block") // Kafka's words first
	}
	return s.need(op, theCluster)
}

// describeACLs lists the entries that pass a filter, by resource.
func (s *session) describeACLs(req *kmsg.DescribeACLsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeACLsResponse()
	var selected []acl.Entry
	err := s.needACLs(toDescribe)
	if err == nil {
		selected, err = s.Controller.Image().ACLs.Select(acl.Filter{
			ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
			Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
		})
	}
	resp.ErrorCode, resp.ErrorMessage = refusal.Describe(err)
	for i, e := range selected {
		if i == 0 || selected[i-1].Pattern != e.Pattern {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: e.Type, ResourceName: e.Name, ResourcePatternType: e.Kind})
		}
		out := &resp.Resources[len(resp.Resources)-1]
		out.ACLs = append(out.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission})
	}
	return resp
}

// createACLs adds the valid entries in one step. One that exists is no error.
func (s *session) createACLs(req *kmsg.CreateACLsRequest) kmsg.Response {
	denied, errs := s.needACLs(toAlter), make([]error, len(req.Creations))
	var change metadata.ChangeACLs
	for i, c := range req.Creations {
		e := acl.Entry{
			Pattern:   acl.Pattern{Type: c.ResourceType, Kind: c.ResourcePatternType, Name: c.ResourceName},
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		}
		if errs[i] = cmp.Or(denied, e.Check()); errs[i] == nil {
			change.Add = append(change.Add, e)
		}
	}
	resp, failure := kmsg.NewPtrCreateACLsResponse(), s.changeACLs(change)
	for _, err := range errs {
		var out kmsg.CreateACLsResponseResult
		out.ErrorCode, out.ErrorMessage = refusal.Describe(cmp.Or(err, failure))
		resp.Results = append(resp.Results, out)
	}
	return resp
}

// deleteACLs removes, in one step, the entries that pass any of the filters.
func (s *session) deleteACLs(req *kmsg.DeleteACLsRequest) kmsg.Response {
	var change metadata.ChangeACLs
	selected, failure := s.selectACLs(req.Filters)
	for _, entries := range selected {
		change.Remove = append(change.Remove, entries...)
	}
	if failure == nil {
		failure = s.changeACLs(change)
	}
	resp := kmsg.NewPtrDeleteACLsResponse()
	resp.Results = make([]kmsg.DeleteACLsResponseResult, len(req.Filters))
	for i := range resp.Results {
		out := &resp.Results[i]
		if out.ErrorCode, out.ErrorMessage = refusal.Describe(failure); failure != nil {
			continue
		}
		for _, e := range selected[i] {
			out.MatchingACLs = append(out.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: e.Type, ResourceName: e.Name, ResourcePatternType: e.Kind,
				Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission,
			})
		}
	}
	return resp
}

// selectACLs looks at metadata that is up to date, or a right that was just given could outlive its removal.
func (s *session) selectACLs(filters []kmsg.DeleteACLsRequestFilter) (selected [][]acl.Entry, err error) {
	if err := s.needACLs(toAlter); err != nil {
		return nil, err
	}
	if len(filters) > maxFilters {
		return nil, refusal.New(kerr.InvalidRequest, "the request has %d filters, and the limit is %d", len(filters), maxFilters)
	}
	if !s.Controller.CatchUp() {
		return nil, refusal.New(kerr.RequestTimedOut, "this broker does not reach the controller")
	}
	all, count := s.Controller.Image().ACLs, 0
	for _, f := range filters {
		entries, err := all.Select(acl.Filter(f))
		if count += len(entries); count > maxRemovals {
			err = refusal.New(kerr.InvalidRequest, "the filters match more than %d ACLs; remove fewer at once", maxRemovals)
		}
		if err != nil {
			return nil, err
		}
		selected = append(selected, entries)
	}
	return selected, nil
}

func (s *session) changeACLs(change metadata.ChangeACLs) error {
	if len(change.Add)+len(change.Remove) == 0 {
		return nil
	}
	_, err := s.change(metadata.Command{ChangeACLs: &change}, false)
	if err == nil {
		s.Logger.Info("changed ACLs", "by", s.caller.Principal, "added", len(change.Add), "removed", len(change.Remove))
	}
	return err
}
