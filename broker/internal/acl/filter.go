package acl

import "github.com/twmb/franz-go/pkg/kmsg"

// Filter selects entries. Nil and ANY select all, and the pattern MATCH those that apply to the name.
type Filter kmsg.DeleteACLsRequestFilter

// Select returns the entries that pass the filter, in order.
func (l List) Select(f Filter) ([]Entry, error) {
	if f.ResourceType == kmsg.ACLResourceTypeUnknown || f.ResourcePatternType == kmsg.ACLResourcePatternTypeUnknown ||
		f.Operation == kmsg.ACLOperationUnknown || f.PermissionType == kmsg.ACLPermissionTypeUnknown {
		return nil, invalid("the filter's resource type, pattern, operation or permission is UNKNOWN")
	}
	var selected []Entry
	for _, e := range l {
		if f.passesPattern(e.Pattern) && (f.Principal == nil || *f.Principal == e.Principal) && (f.Host == nil || *f.Host == e.Host) &&
			(f.Operation == kmsg.ACLOperationAny || f.Operation == e.Operation) &&
			(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == e.Permission) {
			selected = append(selected, e)
		}
	}
	return selected, nil
}

func (f Filter) passesPattern(p Pattern) bool {
	switch {
	case f.ResourceType != kmsg.ACLResourceTypeAny && f.ResourceType != p.Type:
		return false
	case f.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch:
		return f.ResourceName == nil || p.covers(*f.ResourceName)
	}
	return (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType == p.Kind) && (f.ResourceName == nil || *f.ResourceName == p.Name)
}
