package main

import "github.com/spf13/cobra"

// kafkaCommands are the commands that stand in for Kafka's scripts.
func kafkaCommands() []*cobra.Command {
	return nil
}
