package api

import (
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/settings"
)

// A decoded request and its reply are many times larger than its bytes, so both have limits.
const (
	maxDecodedBytes = 2 << 20                    // of any request but Produce
	maxEntries      = 4 * settings.MaxPartitions // topics, partitions and other things that one request names
)

var errTooManyEntries = fmt.Errorf("the request names more than %d topics, partitions or resources", maxEntries)

// request is a request's header, and its body undecoded. Both share the frame's bytes.
type request struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      []byte
	flexible      bool
	body          []byte
}

func readHeader(frame []byte) (request, bool) {
	in := kbin.Reader{Src: frame}
	r := request{key: kmsg.Key(in.Int16()), version: in.Int16(), correlationID: in.Int32()}
	if length := in.Int16(); length > 0 { // never compact, and may be null
		r.clientID = in.Span(int(length))
	}
	r.body = in.Src
	return r, in.Ok()
}

func (r *request) skipHeaderTags() error {
	if r.flexible = r.empty().IsFlexible(); !r.flexible {
		return nil
	}
	in := kbin.Reader{Src: r.body}
	kmsg.SkipTags(&in)
	r.body = in.Src
	return in.Complete()
}

func (r *request) empty() kmsg.Request {
	body := r.key.Request()
	body.SetVersion(r.version)
	return body
}

func decode[Request kmsg.Request](r request) (Request, error) {
	body := r.empty().(Request)
	if len(r.body) > maxDecodedBytes {
		return body, fmt.Errorf("the request has %d bytes, and the limit for this API is %d", len(r.body), maxDecodedBytes)
	}
	if err := body.ReadFrom(r.body); err != nil {
		return body, fmt.Errorf("the request is malformed: %w", err)
	}
	if entries(body) > maxEntries {
		return body, errTooManyEntries
	}
	return body, nil
}

// entries counts the things that get an entry in the reply.
func entries(body kmsg.Request) (count int) {
	switch body := body.(type) {
	case *kmsg.FetchRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.ListOffsetsRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.OffsetForLeaderEpochRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.DeleteRecordsRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.ElectLeadersRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.AlterPartitionAssignmentsRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.ListPartitionReassignmentsRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.OffsetCommitRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.TxnOffsetCommitRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.DescribeProducersRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.WriteTxnMarkersRequest:
		for _, m := range body.Markers {
			count++
			for _, t := range m.Topics {
				count += 1 + len(t.Partitions)
			}
		}
	case *kmsg.OffsetDeleteRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.OffsetFetchRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
		for _, g := range body.Groups {
			count++
			for _, t := range g.Topics {
				count += 1 + len(t.Partitions)
			}
		}
	case *kmsg.AddPartitionsToTxnRequest:
		for _, t := range body.Topics {
			count += 1 + len(t.Partitions)
		}
	case *kmsg.DescribeTransactionsRequest:
		return len(body.TransactionalIDs)
	case *kmsg.ListTransactionsRequest:
		return len(body.StateFilters)
	case *kmsg.LeaveGroupRequest:
		return len(body.Members)
	case *kmsg.DescribeGroupsRequest:
		return len(body.Groups)
	case *kmsg.DeleteGroupsRequest:
		return len(body.Groups)
	case *kmsg.MetadataRequest:
		return len(body.Topics)
	case *kmsg.FindCoordinatorRequest:
		return len(body.CoordinatorKeys)
	case *kmsg.CreateTopicsRequest:
		return len(body.Topics)
	case *kmsg.DeleteTopicsRequest:
		return len(body.Topics) + len(body.TopicNames)
	case *kmsg.DescribeConfigsRequest:
		return len(body.Resources)
	case *kmsg.AlterConfigsRequest:
		return len(body.Resources)
	case *kmsg.IncrementalAlterConfigsRequest:
		return len(body.Resources)
	case *kmsg.CreatePartitionsRequest:
		return len(body.Topics)
	case *kmsg.CreateACLsRequest:
		return len(body.Creations)
	case *kmsg.DeleteACLsRequest:
		return len(body.Filters)
	case *kmsg.DescribeUserSCRAMCredentialsRequest:
		return len(body.Users)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return len(body.Deletions) + len(body.Upsertions)
	}
	return count
}

// replyHeader returns room for the reply's length, followed by its header.
func (r *request) replyHeader() []byte {
	header := kbin.AppendInt32(make([]byte, 4, 256), r.correlationID)
	if r.flexible && r.key != kmsg.ApiVersions { // a client reads that reply before it knows our versions
		header = append(header, 0)
	}
	return header
}

func (r *request) reply(body kmsg.Response) server.Reply {
	body.SetVersion(r.version)
	return framed(net.Buffers{body.AppendTo(r.replyHeader())})
}

// framed fills in the length of a reply that begins with replyHeader.
func framed(parts net.Buffers) server.Reply {
	length := -4
	for _, part := range parts {
		length += len(part)
	}
	binary.BigEndian.PutUint32(parts[0], uint32(length))
	return server.Reply{Parts: parts}
}
