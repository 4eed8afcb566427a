package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

// maxStatementsFile is the largest file of signed statements: a thousand machines
// with eight GPUs each take half of it.
const maxStatementsFile = 256 << 20

func (a *app) submitCommand() *cobra.Command {
	var yes bool
	c := &cobra.Command{
		Use:   "submit FILE...",
		Short: "Log statements that were signed with --out",
		Long: `Log signed statements, in order, and verify their receipts. Sending one twice is
harmless. A charter that would end entries lists them, and then needs --yes.`,
		Example: "  muster submit charter.json",
		Args:    cobra.MinimumNArgs(1),
	}
	c.Flags().BoolVar(&yes, "yes", false, "log a charter even though it ends entries")
	c.RunE = func(c *cobra.Command, args []string) error {
		log, err := a.log()
		if err != nil {
			return err
		}
		var all []builds.Signed
		for _, name := range args {
			statements, err := readStatements(name)
			if err != nil {
				return err
			}
			all = append(all, statements...)
		}
		for _, s := range all {
			if s.Kind == proto.KindCharter {
				if _, err := a.preview(c.Context(), log, s.Statement, func(ends int) error { return confirmCharter(ends, yes) }); err != nil {
					return err
				}
			}
		}
		rs := a.submit(c.Context(), log, all, false)
		err = a.report(rs)
		a.noteEnded(c.Context(), rs)
		return err
	}
	return c
}

// noteEnded keeps "already logged" from being read as "in force".
func (a *app) noteEnded(ctx context.Context, rs results) {
	api, _ := a.api() // it has worked before
	for _, r := range rs {
		if !r.Known {
			continue
		}
		e, err := api.Entry(ctx, *r.Index)
		if err != nil {
			return // the receipts stand without it
		}
		if e.EndedBy != nil {
			a.notef("Entry %d was ended by entry %d, and sending it again does not bring it back.", *r.Index, *e.EndedBy)
		}
	}
}

func readStatements(name string) ([]builds.Signed, error) {
	return parseFile(name, maxStatementsFile, parseStatements)
}

func parseStatements(data []byte) ([]builds.Signed, error) {
	sub, err := proto.ParseSubmission(input.Text(data))
	if err != nil {
		return nil, err
	}
	attachments := map[string][]byte{}
	for _, a := range sub.Attachments {
		attachments[proto.AttachmentID(a)] = a
	}
	statements := make([]builds.Signed, len(sub.Statements))
	for i, e := range sub.Statements {
		s, err := proto.OpenEnvelope(e)
		if err != nil {
			return nil, fmt.Errorf("statement %d: %w", i+1, err)
		}
		sum, _ := s.Attachment()
		statements[i] = builds.Signed{Statement: s, Attachment: attachments[sum]}
	}
	return statements, nil
}
