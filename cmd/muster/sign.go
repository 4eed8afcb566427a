package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/proto"
)

func (a *app) signCommand() *cobra.Command {
	var f signFlags
	c := &cobra.Command{
		Use:   "sign FILE",
		Short: "Add a root's signature to a charter",
		Long: `Add a signature to the statement that --out wrote to FILE, and show what it says.
This needs no policy and no network, so each root key can stay on its own machine.`,
		Example: "  muster sign charter.json --key root-2.key",
		Args:    cobra.ExactArgs(1),
	}
	f.register(c)
	c.Flags().Lookup("out").Usage = "write to this `FILE` in place of the first"
	c.RunE = func(c *cobra.Command, args []string) error {
		statements, err := readStatements(args[0])
		if err != nil {
			return err
		}
		keys, err := a.openKeys(c.Context(), f.keys)
		if err != nil {
			return err
		}
		for i := range statements {
			for _, key := range keys {
				s := statements[i].Statement
				public, err := proto.NewPublicKey(key.Public())
				switch {
				case err != nil:
				case s.Signer != "" && s.Signer != public.ID():
					err = fmt.Errorf("%s: a %s has one signer, here %s, and this key is %s", args[0], s.Kind, s.Signer, public.ID())
				case s.SignedBy(public):
					a.notef("Already signed by %s, so nothing was added.", public.ID())
				default:
					statements[i].Statement, err = s.Cosign(key)
				}
				if err != nil {
					return err
				}
			}
		}
		rs, err := writeStatements(cmp.Or(f.out, args[0]), statements)
		if err != nil {
			return err
		}
		if a.json {
			return a.report(rs)
		}
		return a.print(nil, func(w io.Writer) {
			for _, r := range rs {
				statementText(w, r.statement)
				r.text(w)
			}
		})
	}
	return c
}
