package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEndlessGroupsAreRefusedWhileThoseThatExistGoOn(t *testing.T) {
	t.Parallel()
	r := start(t, "offsets.topic.num.partitions=2")
	r.create("logs")
	good := r.newMember("good", "logs").settle()
	expectCode(t, "a commit", good.commit(1), nil)

	// These members never sync, so nothing of them is stored.
	join := func(n int) *kmsg.JoinGroupResponse {
		req := (&member{group: fmt.Sprint("greedy", n)}).joinRequest()
		req.Version, req.Protocols[0].Metadata = 3, make([]byte, 2<<20-200)
		return r.ask(req).(*kmsg.JoinGroupResponse)
	}
	const fitting = 96
	first := join(0)
	for n := 1; n < fitting; n++ {
		expectCode(t, "a group that fits", join(n).ErrorCode, nil)
	}
	expectCode(t, "one group more", join(fitting).ErrorCode, kerr.PolicyViolation)
	stranger := &member{conn: r.conn, group: strings.Repeat("x", 30_000), topic: "logs", generation: -1}
	expectCode(t, "a commit for a new group", stranger.commit(1), kerr.PolicyViolation)
	equal(t, "the log names the cause", r.log.has("groups take all the memory"), true)

	expectCode(t, "a further commit", good.commit(2), nil)
	expectCode(t, "a rebalance", good.settle().heartbeat(), nil)

	expectCode(t, "leaving", (&member{conn: r.conn, group: "greedy0", id: first.MemberID}).leave(), nil)
	eventually(t, "room for a new group", func() bool { return stranger.commit(1) == 0 })
}
