package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by 'make build'. Without it, Go's own record of the build is used.
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			recorded := "(devel)"
			if build, ok := debug.ReadBuildInfo(); ok {
				recorded = cmp.Or(build.Main.Version, recorded)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "millrace agent %s %s %s/%s\n",
				cmp.Or(version, recorded), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
