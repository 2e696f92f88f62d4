// Command custom-interceptor is the agent, with all of its commands and one interceptor more.
package main

import "github.com/millrace/millrace/agent/cli"

func main() {
	components := cli.Components()
	components.Interceptors = append(components.Interceptors, pseudonymType)
	cli.Main(components)
}
