package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by 'make build' and 'make dist'. Without it, Go's own record of the build is used.
var version string

func currentVersion() string {
	recorded := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		recorded = cmp.Or(build.Main.Version, recorded)
	}
	return cmp.Or(version, recorded)
}

func versionLine() string {
	return fmt.Sprintf("millrace agent %s %s %s/%s", currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}

// addVersionFlag stands in for cobra's own flag, whose wording only a template can change: see TestUnusedMethodsAreNotLinked.
// The root runs nothing, so cobra turns to its help once the flags are parsed.
func addVersionFlag(root *cobra.Command) {
	asked := root.Flags().BoolP("version", "v", false, "version for "+root.Name())
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if *asked && !cmd.Flags().Changed("help") {
			fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return
		}
		help(cmd, args)
	})
}
