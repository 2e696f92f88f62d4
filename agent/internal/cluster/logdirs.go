package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type logDir struct {
	Broker     int32         `json:"broker"`
	Path       string        `json:"path"`
	Error      string        `json:"error,omitempty"`
	TotalBytes int64         `json:"total_bytes"` // of the disk; -1 if the broker does not tell
	FreeBytes  int64         `json:"free_bytes"`
	Replicas   []replicaSize `json:"replicas"`
}

type replicaSize struct {
	PartitionID
	Bytes     int64 `json:"bytes"`
	OffsetLag int64 `json:"offset_lag"`
}

// LogDirs prints the members' directories, and the replicas in them. It goes on past a member that does not answer.
func (a *Admin) LogDirs(ctx context.Context, r Request) error {
	var s *state
	err := a.persist(ctx, func() (err error) {
		s, err = a.survey(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.Topics.check(s); err != nil {
		return err
	}
	if err := s.requireMember(r.ID); err != nil && r.ID != none {
		return err
	}
	dirs, failures := []logDir{}, []error{}
	for _, m := range filter(s.members, func(m member) bool { return r.ID == none || m.ID == r.ID }) {
		found, err := a.logDirsOf(ctx, m, r.Topics)
		dirs, failures = append(dirs, found...), append(failures, err)
	}
	if r.JSON {
		err = json.NewEncoder(a.out).Encode(dirs)
	} else {
		err = printLogDirs(a.out, dirs, r.Topics.Pattern.String() != "")
	}
	return errors.Join(append(failures, err)...)
}

func (a *Admin) logDirsOf(ctx context.Context, m member, topics Selection) (dirs []logDir, err error) {
	if !m.Up {
		return nil, errors.New(areDown([]int32{m.ID}))
	}
	other := a.at(m)
	defer other.Close()
	response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, other)
	if err == nil {
		err = refusal(response.ErrorCode, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("broker %d: %w", m.ID, err)
	}
	for _, dir := range response.Dirs {
		dirs = append(dirs, newLogDir(m.ID, dir, topics))
	}
	slices.SortFunc(dirs, func(a, b logDir) int { return cmp.Compare(a.Path, b.Path) })
	return dirs, nil
}

func newLogDir(broker int32, from kmsg.DescribeLogDirsResponseDir, topics Selection) logDir {
	dir := logDir{Broker: broker, Path: from.Dir, TotalBytes: from.TotalBytes, FreeBytes: from.UsableBytes, Replicas: []replicaSize{}}
	if err := refusal(from.ErrorCode, nil); err != nil {
		dir.Error = err.Error()
	}
	for _, topic := range from.Topics {
		for _, p := range topic.Partitions {
			if topics.Pattern.Matches(topic.Topic) {
				dir.Replicas = append(dir.Replicas, replicaSize{PartitionID{topic.Topic, p.Partition}, p.Size, p.OffsetLag})
			}
		}
	}
	slices.SortFunc(dir.Replicas, func(a, b replicaSize) int { return a.compare(b.PartitionID) })
	return dir
}

func printLogDirs(out io.Writer, dirs []logDir, eachReplica bool) error {
	var rows, replicaRows [][]any
	for _, dir := range dirs {
		var bytes int64
		for _, replica := range dir.Replicas {
			bytes += replica.Bytes
			replicaRows = append(replicaRows, []any{dir.Broker, dir.Path, replica.PartitionID, size(replica.Bytes), replica.OffsetLag})
		}
		rows = append(rows, []any{dir.Broker, dir.Path, len(dir.Replicas), size(bytes), size(dir.FreeBytes), size(dir.TotalBytes), dir.Error})
	}
	if err := printTable(out, "BROKER\tDIRECTORY\tREPLICAS\tSIZE\tFREE\tDISK\tERROR", rows); err != nil || !eachReplica {
		return err
	}
	fmt.Fprintln(out)
	return printTable(out, "BROKER\tDIRECTORY\tPARTITION\tSIZE\tLAG", replicaRows)
}

func size(bytes int64) string {
	if bytes < 0 {
		return ""
	}
	return humanize.IBytes(uint64(bytes))
}
