package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/agent/internal/prompt"
	"github.com/millrace/millrace/agent/internal/users"
)

type usersFlags struct {
	client      clientFlags
	list, json  bool
	set, delete string
}

func newUsersCommand() *cobra.Command {
	var f usersFlags
	cmd := &cobra.Command{
		Use:     "users (--list | --set NAME | --delete NAME)",
		Short:   "Manage the SCRAM users that a cluster stores",
		Example: "  agent users --command-config admin.properties --set shipper <password.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra's own check would quote it
				return usageErrorf("it takes no argument; --set reads the password from stdin")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.list, "list", false, "list the users and their mechanisms")
	flags.StringVar(&f.set, "set", "", "add the user of this `name`, or change the password, which is asked for or read from stdin")
	flags.StringVar(&f.delete, "delete", "", "delete the user of this `name`")
	flags.BoolVar(&f.json, "json", false, "print the list as JSON")
	f.client.register(cmd, nil)
	cmd.MarkFlagsMutuallyExclusive("list", "set", "delete")
	cmd.MarkFlagsMutuallyExclusive("json", "set", "delete")
	return cmd
}

func (f *usersFlags) run(cmd *cobra.Command) error {
	if !f.list && f.set == "" && f.delete == "" {
		return usageErrorf("give one of --list, --set NAME and --delete NAME")
	}
	if name, isPrincipal := strings.CutPrefix(f.set, "User:"); isPrincipal {
		return usageErrorf("only ACLs put User: before a name; write --set %q", name)
	}
	target, err := f.client.target(cmd)
	if err != nil {
		return err
	}
	ctx, out, password := cmd.Context(), cmd.OutOrStdout(), ""
	if f.set != "" {
		if password, err = prompt.NewPassword(ctx, cmd.InOrStdin(), cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	conn, err := target.DialAny(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	switch {
	case f.list:
		return users.List(ctx, conn, out, f.json)
	case f.set != "":
		if f.set == target.User() && users.IsMissing(ctx, conn, f.set) {
			printWarning(cmd, "this login's password is in the broker's own settings, and stays valid until it is changed there")
		}
		return users.Set(ctx, conn, out, f.set, password)
	default:
		return users.Delete(ctx, conn, out, f.delete)
	}
}
