package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/proto"
)

func (a *app) revokeCommand() *cobra.Command {
	var (
		f      signFlags
		reason string
		yes    bool
	)
	c := &cobra.Command{
		Use:   "revoke SUBJECT",
		Short: "Withdraw an image, a RIM, a machine or a build",
		Long: `Withdraw a subject, with a key of the role that approves it. Devices refuse it
within their policy's max_age.

  snp:HEX, tdx:HEX      by a publisher: every release of that image; by a builder: its own builds
  rim:PRODUCT/VERSION   by a publisher
  hw:HEX                by a fleet key: the machine with that CPU, GPU or switch
  entry:INDEX           that one entry

All but the last also bar the subject until a statement names the revocation with --lifts.`,
		Example: `  muster revoke rim:GH100/550.90.07 --key publisher.key --reason "CVE-2030-1234"`,
		Args:    cobra.ExactArgs(1),
	}
	f.register(c)
	c.Flags().StringVar(&reason, "reason", "", "why, as `TEXT` for the public record (required)")
	c.Flags().BoolVar(&yes, "yes", false, "log it even if it ends nothing")
	c.RunE = func(c *cobra.Command, args []string) error {
		subject, err := proto.NormalizeSubject(args[0])
		if err != nil {
			return err
		}
		if strings.TrimSpace(reason) == "" {
			return errors.New("--reason is needed: the public record says why")
		}
		s, err := a.signing(c.Context(), &f)
		if err != nil {
			return err
		}
		signed, err := s.sign(&proto.Revocation{Origin: s.origin, Issued: s.issued, Service: s.service, Subject: subject, Reason: reason}, nil)
		if err != nil {
			return err
		}
		return s.publishEnding(c.Context(), signed, func(ends int) error {
			if ends == 0 && !yes {
				return fmt.Errorf("revoking %s with this key ends nothing in the service %q, so nothing was logged; check the subject and the key's role, or add --yes to log it all the same", subject, s.service)
			}
			return nil
		})
	}
	return c
}
