package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/proto"
)

func (a *app) renewCommand() *cobra.Command {
	var (
		f           signFlags
		selection   listFlags
		validFor    durationFlag
		allowLapsed bool
	)
	c := &cobra.Command{
		Use:   "renew [INDEX...]",
		Short: "Approve releases and RIMs for longer",
		Long: `Sign releases and RIMs again with a new expiry: those at some indexes, or all that
"muster list --expiring" shows. Each must be in force and signed by a publisher, by the
same proof that a device would check, so nothing revoked or ended comes back. One that
has expired can be renewed by its index.

NVIDIA's signature on a RIM is verified again. If its certificate has lapsed since the
RIM was approved, renewing it needs --allow-lapsed. One failure does not stop the others.`,
		Example: `  muster renew 42 --key publisher.key
  muster renew --expiring 14d --kind rim --key publisher.key`,
	}
	f.register(c)
	c.Flags().Var(&selection.expiring, "expiring", "renew all that expire within this time and have not been renewed")
	c.Flags().StringSliceVar(&selection.kinds, "kind", nil, "with --expiring: only this `KIND`, release or rim")
	c.Flags().Var(&validFor, "valid-for", "how long the new approvals last (default: 90d, or the charter's limit if that is less)")
	c.Flags().BoolVar(&allowLapsed, "allow-lapsed", false, "judge a lapsed certificate of NVIDIA's at the time of the earlier approval; audits report it")
	c.RunE = func(c *cobra.Command, args []string) error {
		ctx := c.Context()
		if (len(args) > 0) == (selection.expiring.Duration > 0) || len(args) > 0 && len(selection.kinds) > 0 {
			return errors.New("give either the indexes of entries, or --expiring 14d")
		}
		s, err := a.signing(ctx, &f)
		if err != nil {
			return err
		}
		log, err := s.settled(ctx)
		if err != nil {
			return err
		}
		if validFor.Duration == 0 {
			charter, err := log.Charter(ctx)
			if err != nil {
				return err
			}
			validFor.Duration = min(defaultValidFor, cmp.Or(charter.Service(s.service).GetMaxLifetime().AsDuration(), defaultValidFor))
		}
		due, err := s.due(ctx, args, &selection)
		if err != nil {
			return err
		}
		signer, err := s.signerID()
		if err != nil {
			return err
		}
		return s.renew(ctx, log, due, builds.Renewal{Signer: signer, Issued: s.issued.AsTime(), ValidFor: validFor.Duration, AllowLapsed: allowLapsed})
	}
	return c
}

// signerID returns the id of the key that signs anything but a charter.
func (s *signing) signerID() (string, error) {
	key, err := proto.NewPublicKey(s.keys[0].Public())
	if err != nil {
		return "", err
	}
	return key.ID(), nil
}

// due returns the indexes to renew. Only the choice rests on the log's word.
func (s *signing) due(ctx context.Context, typed []string, selection *listFlags) (indexes []uint64, _ error) {
	for _, text := range typed {
		index, err := parseIndex(text)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, index)
	}
	if len(typed) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(indexes))), nil
	}
	views, err := s.list(ctx, selection, s.service)
	if err != nil {
		return nil, err
	}
	for _, v := range views {
		history, err := s.list(ctx, &listFlags{kinds: []string{v.Kind}, subject: v.Subjects[0]}, s.service)
		if err != nil {
			return nil, err
		}
		// To renew this one would undo the withdrawal of its successor.
		if i := slices.IndexFunc(history, func(h entryView) bool {
			return h.statementView != nil && h.Index > v.Index && h.EndedBy != nil && builds.Renewed(v.statement, []*proto.Statement{h.statement})
		}); i >= 0 {
			s.notef("Passing over entry %d: its renewal, entry %d, was %s. To renew it all the same, give its index.", v.Index, history[i].Index, history[i].state())
			continue
		}
		indexes = append(indexes, v.Index)
	}
	return indexes, nil
}

func (s *signing) renew(ctx context.Context, log builds.Log, indexes []uint64, how builds.Renewal) error {
	var (
		renewals []builds.Signed
		failures []error
	)
	for _, index := range indexes {
		p, attachment, err := log.Renew(ctx, index, how)
		var signed builds.Signed
		if err == nil {
			signed, err = s.sign(p, attachment)
		}
		if _, lapsed := errors.AsType[*evidence.LapsedError](err); lapsed {
			err = fmt.Errorf("%w; log a file that NVIDIA has signed again with \"muster rim\", or add --allow-lapsed", err)
		}
		switch {
		case errors.Is(err, builds.ErrLastsLonger):
			s.notef("Entry %d: %v.", index, err)
		case errors.Is(err, builds.ErrNotRenewable):
			failures = append(failures, rejected(fmt.Errorf("entry %d %w", index, err)))
		case err != nil:
			return fmt.Errorf("entry %d: %w", index, err)
		case !slices.ContainsFunc(renewals, func(other builds.Signed) bool { return other.ID == signed.ID }):
			renewals = append(renewals, signed)
		}
	}
	failure := errors.Join(failures...)
	if len(renewals) == 0 && failure != nil {
		return failure
	} else if len(renewals) == 0 {
		return s.print(map[string]results{"results": {}}, func(w io.Writer) { fmt.Fprintln(w, "Nothing to renew.") })
	}
	rs, err := s.publish(ctx, renewals...)
	if err == nil {
		err = s.report(rs)
	}
	return errors.Join(err, failure)
}
