package acl

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

const (
	topic       = kmsg.ACLResourceTypeTopic
	read, write = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	describe    = kmsg.ACLOperationDescribe
	allow, deny = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
)

var app = Caller{"User:app", netip.MustParseAddr("10.1.2.3")}

func entry(permission kmsg.ACLPermissionType, op kmsg.ACLOperation, kind kmsg.ACLResourcePatternType, name string) Entry {
	return Entry{Pattern{topic, kind, name}, app.Principal, "*", op, permission}
}

func listOf(entries ...Entry) List {
	l, _ := List(nil).With(entries)
	return l
}

func TestDecisions(t *testing.T) {
	reads := entry(allow, read, literal, "logs")
	with := func(principal, host string) Entry { return Entry{reads.Pattern, principal, host, read, allow} }
	open := Policy{AllowIfNoACL: true}
	for name, test := range map[string]struct {
		policy Policy
		list   List
		op     kmsg.ACLOperation
		want   bool
	}{
		"no ACL":                          {op: read},
		"no ACL, where that allows":       {open, listOf(entry(deny, read, literal, "other")), read, true},
		"another's ACL closes it":         {open, listOf(with("User:other", "*")), read, false},
		"a literal":                       {list: listOf(reads), op: read, want: true},
		"another operation":               {list: listOf(reads), op: write},
		"reading implies describing":      {list: listOf(reads), op: describe, want: true},
		"a denial implies nothing":        {list: listOf(entry(allow, kmsg.ACLOperationAll, literal, "*"), entry(deny, read, literal, "logs")), op: describe, want: true},
		"a denial by prefix wins":         {list: listOf(reads, entry(deny, kmsg.ACLOperationAll, prefixed, "l")), op: read},
		"a super user is not denied":      {Policy{SuperUsers: []string{app.Principal}}, listOf(entry(deny, read, literal, "*")), read, true},
		"a star as a prefix is only text": {list: listOf(entry(allow, read, prefixed, "*")), op: read},
		"every user":                      {list: listOf(with("User:*", "*")), op: read, want: true},
		"the host":                        {list: listOf(with(app.Principal, "10.1.2.3")), op: read, want: true},
		"its network":                     {list: listOf(with(app.Principal, "10.0.0.0/8")), op: read, want: true},
		"its network in IPv6's form":      {list: listOf(with(app.Principal, "::ffff:10.0.0.0/104")), op: read, want: true},
		"a denial to every user":          {list: listOf(reads, Entry{reads.Pattern, "User:*", "*", read, deny}), op: read},
		"a user among others":             {list: listOf(with("User:ap", "*"), reads, with("User:apps", "*")), op: read, want: true},
		"another host":                    {list: listOf(with(app.Principal, "10.1.2.30")), op: read},
	} {
		if got := test.policy.Allows(test.list, app, test.op, topic, "logs"); got != test.want {
			t.Errorf("%s: allowed is %v", name, got)
		}
	}
}

func TestSomeTopicIsAllowedUnlessDenialsCoverAll(t *testing.T) {
	all := entry(allow, write, prefixed, "logs")
	for want, denial := range map[bool]Entry{true: entry(deny, write, literal, "logs"), false: entry(deny, write, prefixed, "log")} {
		if got := new(Policy).AllowsSome(listOf(all, denial), app, write, topic); got != want {
			t.Errorf("beside %v, some topic is allowed: %v", denial, got)
		}
	}
}

func TestTheSearchFindsWhatAScanDoes(t *testing.T) {
	names := rapid.StringMatching(`[ab*]{1,4}`)
	kinds := rapid.SampledFrom([]kmsg.ACLResourceType{topic, kmsg.ACLResourceTypeGroup})
	entries := rapid.Custom(func(t *rapid.T) Entry {
		e := entry(allow, rapid.SampledFrom([]kmsg.ACLOperation{read, write}).Draw(t, "op"), rapid.SampledFrom([]kmsg.ACLResourcePatternType{literal, prefixed}).Draw(t, "pattern"), names.Draw(t, "name"))
		e.Type = kinds.Draw(t, "type")
		return e
	})
	rapid.Check(t, func(t *rapid.T) {
		l, kind, name := listOf(rapid.SliceOfN(entries, 10, 60).Draw(t, "entries")...), kinds.Draw(t, "type"), names.Draw(t, "name")
		scanned, err := l.Select(Filter{
			ResourceType: kind, ResourceName: &name, ResourcePatternType: kmsg.ACLResourcePatternTypeMatch,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		})
		if found := listOf(slices.Concat(slices.Collect(l.covering(kind, name))...)...); err != nil || !slices.Equal(found, scanned) {
			t.Fatalf("found %v, and a scan %v, %v", found, scanned, err)
		}
		if left := slices.Collect(l.Without(scanned).covering(kind, name)); left != nil {
			t.Fatalf("%v are left", left)
		}
	})
}

func TestAChangeLeavesTheEntriesInOrderAndEachOnce(t *testing.T) {
	entries := rapid.SliceOf(rapid.Map(rapid.StringMatching(`[abc]{1,2}`), func(name string) Entry { return entry(allow, read, literal, name) }))
	rapid.Check(t, func(t *rapid.T) {
		had, removed, added := entries.Draw(t, "had"), entries.Draw(t, "removed"), entries.Draw(t, "added")
		got, err := listOf(had...).Without(removed).With(added)
		want := append(slices.DeleteFunc(had, func(e Entry) bool { return slices.Contains(removed, e) }), added...)
		if slices.SortFunc(want, Entry.compare); err != nil || !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestAPrincipalThatOnlyLooksLikeAUserIsRefused(t *testing.T) {
	const indented = " User:app"
	for principal, want := range map[string]bool{"User:app": true, "Group:staff": true, "user:app": false, indented: false, "app": false} {
		e := entry(deny, read, literal, "logs")
		if e.Principal = principal; (e.Check() == nil) != want {
			t.Errorf("%q: %v", principal, e.Check())
		}
	}
}

// An entry that could be stored and not read would halt every member.
func TestEveryValidEntryIsReadBackAsItWasStored(t *testing.T) {
	for n := range 32 * 32 * 8 {
		e := entry(deny, kmsg.ACLOperation(n%32), kmsg.ACLResourcePatternType(n/32/32), ClusterName)
		if e.Type = kmsg.ACLResourceType(n / 32 % 32); e.Check() != nil {
			continue
		}
		var back Entry
		if text, err := json.Marshal(e); err != nil || json.Unmarshal(text, &back) != nil || back != e {
			t.Errorf("%v is stored as %s, and read as %v", e, text, back)
		}
	}
}

// crowd is a full list, in which every user may write under one prefix.
func crowd() List {
	entries := make([]Entry, MaxEntries-1)
	for i := range entries {
		entries[i] = Entry{Pattern{topic, prefixed, "logs-"}, fmt.Sprint("User:web", i), "*", write, allow}
	}
	return listOf(entries...)
}

func BenchmarkADecisionInACrowd(b *testing.B) {
	l, policy := crowd(), new(Policy)
	for b.Loop() {
		policy.Allows(l, Caller{"User:web777", app.Host}, write, topic, "logs-web")
	}
}

func BenchmarkAChangeToACrowd(b *testing.B) {
	l, added := crowd(), []Entry{entry(allow, read, literal, "logs")}
	for b.Loop() {
		_, _ = l.Without(nil).With(added)
	}
}
