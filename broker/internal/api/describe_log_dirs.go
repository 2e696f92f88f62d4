package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// describeLogDirs shows this broker's disks, with the size of the replicas asked for. Null asks for all.
func (s *session) describeLogDirs(req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	asked := map[partition.Name]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[partition.Name{Topic: t.Topic, Index: index}] = true
		}
	}
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	if resp.ErrorCode = refusal.Code(s.need(toDescribe, theCluster)); resp.ErrorCode != 0 {
		return resp
	}
	for _, disk := range s.Replicas.Usage(func(name partition.Name) bool { return req.Topics == nil || asked[name] }) {
		out := kmsg.NewDescribeLogDirsResponseDir()
		if out.Dir, out.TotalBytes, out.UsableBytes = disk.Dir, disk.TotalBytes, disk.FreeBytes; disk.Err != nil {
			out.ErrorCode, out.TotalBytes, out.UsableBytes = kerr.KafkaStorageError.Code, -1, -1
		}
		for i, r := range disk.Replicas {
			if i == 0 || disk.Replicas[i-1].Topic != r.Topic {
				out.Topics = append(out.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: r.Topic})
			}
			topic := &out.Topics[len(out.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: r.Index, Size: r.Bytes})
		}
		resp.Dirs = append(resp.Dirs, out)
	}
	return resp
}
