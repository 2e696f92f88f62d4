package groups

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Delete deletes groups that have no members, with their offsets.
func (a *Admin) Delete(ctx context.Context, r Request) error {
	var deleted []string
	err := a.forEach(ctx, r, func(group string) error {
		err := a.askCoordinator(ctx, group, func(broker *sarama.Broker) error {
			response, err := broker.DeleteGroups(&sarama.DeleteGroupsRequest{Version: 2, Groups: []string{group}})
			if err != nil {
				return err
			}
			return kafkaclient.Refusal(response.GroupErrorCodes[group])
		})
		if err == nil {
			deleted = append(deleted, "'"+group+"'")
		}
		return err
	})
	if len(deleted) == 0 {
		return err
	}
	format := "Deletion of requested consumer groups (%s) was successful.\n"
	if err != nil {
		format = "These consumer groups were deleted successfully: %s\n"
	}
	_, printErr := fmt.Fprintf(a.out, format, strings.Join(deleted, ", "))
	return errors.Join(err, printErr)
}

// DeleteOffsets makes a group forget its place in topics that its members don't read.
func (a *Admin) DeleteOffsets(ctx context.Context, r Request) error {
	partitions, err := a.resolve(ctx, r.Topics)
	if err != nil {
		return err
	}
	return a.forEach(ctx, r, func(group string) error {
		request := &sarama.DeleteOffsetsRequest{Group: group}
		for _, p := range partitions {
			request.AddPartition(p.Topic, p.Number)
		}
		var response *sarama.DeleteOffsetsResponse
		err := a.askCoordinator(ctx, group, func(broker *sarama.Broker) (err error) {
			if response, err = broker.DeleteOffsets(request); err != nil {
				return err
			}
			return kafkaclient.Refusal(response.ErrorCode)
		})
		if err != nil {
			return err
		}
		return a.showDeletions(group, partitions, response)
	})
}

func (a *Admin) showDeletions(group string, partitions []kafkaclient.Partition, response *sarama.DeleteOffsetsResponse) error {
	var rows [][]any
	var failure error
	for _, p := range partitions {
		status := "Successful"
		if err := kafkaclient.Refusal(response.Errors[p.Topic][p.Number]); err != nil {
			status, failure = "Error: "+explain(err).Error(), errors.New("not every offset was deleted")
		}
		rows = append(rows, []any{p.Topic, p.Number, status})
	}
	if failure == nil {
		fmt.Fprintf(a.out, "Request succeeded for deleting offsets from group %s.\n", group)
	}
	return errors.Join(failure, printTable(a.out, []column{topicColumn, partitionColumn, fixed("STATUS", 15)}, rows))
}
