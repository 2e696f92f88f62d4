package api

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/coordinator"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	firstGroupErrorOffsetFetch = 2
	firstManyGroupsOffsetFetch = 8
	firstEpochOffsetVersion    = 3 // of the stored value
)

// offsetFetch returns committed offsets, and -1 where there is none. Null topics ask for all that a
// group has. From version 8 it takes many groups, and answers each once. With require_stable, from
// version 7, an offset that a transaction has pending is an error that clients retry.
func (s *session) offsetFetch(req *kmsg.OffsetFetchRequest) kmsg.Response {
	resp, current := kmsg.NewPtrOffsetFetchResponse(), sync.OnceValue(s.Controller.CatchUp)
	if req.Version >= firstManyGroupsOffsetFetch {
		eachOnce(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }, func(g kmsg.OffsetFetchRequestGroup, _ error) {
			out, err := s.offsetsOf(g, req.RequireStable, current)
			if out.ErrorCode = refusal.Code(err); err != nil {
				out.Topics = nil
			}
			resp.Groups = append(resp.Groups, out)
		})
		return resp
	}
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group}
	if req.Topics != nil || req.Version < firstGroupErrorOffsetFetch {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	out, err := s.offsetsOf(asked, req.RequireStable, current)
	if resp.ErrorCode = refusal.Code(err); err != nil && req.Version >= firstGroupErrorOffsetFetch {
		return resp
	}
	for _, t := range out.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			p.ErrorCode = cmp.Or(resp.ErrorCode, p.ErrorCode)
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// unique keeps a long note from being sent once for each mention of its partition.
func unique(names []partition.Name) []partition.Name {
	seen := make(map[partition.Name]bool, len(names))
	return slices.DeleteFunc(names, func(name partition.Name) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// offsetsOf lists the partitions that were asked for even beside an error.
func (s *session) offsetsOf(asked kmsg.OffsetFetchRequestGroup, requireStable bool, current func() bool) (kmsg.OffsetFetchResponseGroup, error) {
	var wanted []partition.Name
	if asked.Topics != nil {
		wanted = []partition.Name{}
	}
	for _, t := range asked.Topics {
		for _, index := range t.Partitions {
			wanted = append(wanted, partition.Name{Topic: t.Topic, Index: index})
		}
	}
	wanted = unique(wanted)
	var found map[partition.Name]coordinator.Fetched
	err := s.need(toDescribe, theGroup(asked.Group))
	if err == nil {
		found, err = s.Groups.Fetch(asked.Group, wanted, current)
	}
	if wanted == nil {
		maps.DeleteFunc(found, func(name partition.Name, f coordinator.Fetched) bool {
			return f.Offset == nil && !requireStable || !s.allowed(toDescribe, theTopic(name.Topic))
		})
		wanted = slices.SortedFunc(maps.Keys(found), func(a, b partition.Name) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
		})
	}
	out := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
	for i, name := range wanted {
		if i == 0 || wanted[i-1].Topic != name.Topic {
			out.Topics = append(out.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: name.Topic})
		}
		p := kmsg.OffsetFetchResponseGroupTopicPartition{Partition: name.Index, Offset: -1, LeaderEpoch: partition.NoEpoch, Metadata: new("")}
		if offset, denied := found[name].Offset, s.need(toDescribe, theTopic(name.Topic)); denied != nil {
			p.ErrorCode = refusal.Code(denied)
		} else if requireStable && found[name].Pending {
			p.ErrorCode = kerr.UnstableOffsetCommit.Code
		} else if offset != nil {
			if p.Offset, p.Metadata = offset.Offset, &offset.Metadata; offset.Version >= firstEpochOffsetVersion {
				p.LeaderEpoch = offset.LeaderEpoch
			}
		}
		topic := &out.Topics[len(out.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
	}
	return out, err
}
