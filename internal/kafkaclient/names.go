package kafkaclient

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
)

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckTopic refuses a name that no topic can have.
func CheckTopic(name string) error {
	if len(name) > 249 || !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%q is not a topic name: Kafka allows 1 to 249 of a-z, A-Z, 0-9, '.', '_' and '-'", name)
	}
	return nil
}

// CheckAddress refuses an item of a pipeline file's brokers that is not one host and port.
func CheckAddress(address string) error {
	if strings.Contains(address, "@") { // not quoted, for the password in it
		return errors.New(`a broker's address holds no login; write it as "host:9092", and add a sasl block`)
	}
	if strings.Contains(address, ",") {
		return fmt.Errorf(`%q holds several brokers; list each on its own: ["a:9092", "b:9092"]`, address)
	}
	host, portText, _ := net.SplitHostPort(address)
	if port, err := strconv.ParseUint(portText, 10, 16); err != nil || port == 0 || host == "" || strings.ContainsAny(host, " /") {
		return fmt.Errorf(`%q is not a broker's address; write it as "host:9092"`, address)
	}
	return nil
}

// IsInternal reports whether a topic is one of the brokers' own, which no pattern matches.
func IsInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}
