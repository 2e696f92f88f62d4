package kafkacli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// JoinIDs writes broker ids as Kafka's scripts do.
func JoinIDs(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(int(id))
	}
	return strings.Join(texts, ",")
}

// ParseReplicas reads the broker ids of one partition.
func ParseReplicas(text, separator string) ([]int32, error) {
	var ids []int32
	for word := range strings.SplitSeq(text, separator) {
		id, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%q is not a broker's id", word)
		}
		ids = append(ids, int32(id))
	}
	return ids, CheckReplicas(ids)
}

// CheckReplicas refuses a list of brokers that no partition could have.
func CheckReplicas(ids []int32) error {
	if len(ids) == 0 {
		return errors.New("the list of replicas is empty")
	}
	for i, id := range ids {
		if id < 0 {
			return fmt.Errorf("%d is not a broker's id", id)
		}
		if slices.Contains(ids[:i], id) {
			return fmt.Errorf("broker %d is named twice for one partition", id)
		}
	}
	return nil
}
