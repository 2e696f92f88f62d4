// Package acls does the work of `agent acls`, and prints what kafka-acls.sh does.
package acls

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/shown"
)

// Resource is what ACLs are about or, to list and remove them, a filter. Without a name, that passes any.
type Resource struct {
	Type    kmsg.ACLResourceType        `json:"resource_type"`
	Name    string                      `json:"name"`
	Pattern kmsg.ACLResourcePatternType `json:"pattern_type"`
}

// Entry is one ACL of a resource.
type Entry struct {
	Principal  string                 `json:"principal"`
	Host       string                 `json:"host"`
	Operation  kmsg.ACLOperation      `json:"operation"`
	Permission kmsg.ACLPermissionType `json:"permission"`
}

// Set is a resource and entries for it.
type Set struct {
	Resource
	Entries []Entry
}

func (r Resource) String() string {
	return fmt.Sprintf("ResourcePattern(resourceType=%s, name=%s, patternType=%s)", r.Type, shown.Line(r.Name), r.Pattern)
}

func (r Resource) nameFilter() *string {
	if r.Name == "" {
		return nil
	}
	return &r.Name
}

func (e Entry) String() string {
	return fmt.Sprintf("(principal=%s, host=%s, operation=%s, permissionType=%s)", shown.Line(e.Principal), shown.Line(e.Host), e.Operation, e.Permission)
}

// lines gives each entry an indented line.
func (s Set) lines() string {
	var text strings.Builder
	for _, e := range s.Entries {
		fmt.Fprintf(&text, "\t%s\n", e)
	}
	return text.String()
}

// Question is what to ask before the set is removed.
func (s Set) Question() string {
	if len(s.Entries) == 0 {
		return fmt.Sprintf("Are you sure you want to delete all ACLs for resource filter `%s`?", s.Resource)
	}
	return fmt.Sprintf("Are you sure you want to remove ACLs: \n %s from resource filter `%s`?", s.lines(), s.Resource)
}
