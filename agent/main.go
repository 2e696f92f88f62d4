// Agent ships logs to Kafka topics, and can be that Kafka too.
package main

import "github.com/millrace/millrace/agent/cli"

func main() { cli.Main(cli.Components()) }
