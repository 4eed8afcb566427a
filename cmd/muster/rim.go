package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	pb "google.golang.org/protobuf/proto"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/builds/rim"
	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/proto"
)

// defaultValidFor is for how long a release or a RIM is approved.
const defaultValidFor = 90 * 24 * time.Hour

func (a *app) rimCommand() *cobra.Command {
	var (
		f        signFlags
		asOf     timeFlag
		validFor = durationFlag{defaultValidFor}
	)
	c := &cobra.Command{
		Use:   "rim FILE...",
		Short: "Approve NVIDIA driver and firmware versions",
		Long: `Verify NVIDIA's signature on each RIM, and log its golden values with a publisher's
key. A FILE is a RIM's XML, the JSON in which NVIDIA's RIM service sends one, or a
folder of those. If any does not verify, none is logged.`,
		Example: `  muster rim rims/ --key publisher.key
  muster rim NV_GPU_DRIVER_GH100_550.90.07.xml --key publisher.key --as-of 2025-01-01`,
		Args: cobra.MinimumNArgs(1),
	}
	f.registerApproval(c)
	c.Flags().Var(&validFor, "valid-for", "how long the approval lasts")
	c.Flags().Var(&asOf, "as-of", "judge NVIDIA's certificates at this earlier time; audits report it")
	c.RunE = func(c *cobra.Command, args []string) error {
		names, err := filesIn(args, ".xml", ".json", ".swidtag", ".corim")
		if err != nil {
			return err
		}
		s, err := a.signing(c.Context(), &f)
		if err != nil {
			return err
		}
		checkedAt, err := s.checkedAt(asOf)
		if err != nil {
			return err
		}
		var (
			rims []builds.Signed
			seen []*proto.Rim
		)
		for _, name := range names {
			file, err := parseFile(name, rim.MaxSize, rim.Unwrap)
			if errors.Is(err, rim.ErrNotRIM) && !slices.Contains(args, name) {
				a.notef("Passing over %s, which is not a RIM.", name)
				continue
			}
			if err != nil {
				return err
			}
			r, err := rim.Verify(file, evidence.Options{Time: checkedAt.AsTime(), ExtraRoots: s.policy.VendorRoots.NVIDIARims})
			if err != nil {
				return rejected(fmt.Errorf("%s: %w%s", name, err, asOfHint(err)))
			}
			if slices.ContainsFunc(seen, func(other *proto.Rim) bool { return pb.Equal(other, r) }) {
				a.notef("%s has the same values as an earlier file.", name)
				continue
			}
			seen = append(seen, pb.CloneOf(r))
			r.Origin, r.Service, r.Issued, r.Lifts = s.origin, s.service, s.issued, s.lifts
			r.Attachment, r.CheckedAt, r.NotAfter = proto.AttachmentID(file), checkedAt, s.notAfter(validFor)
			signed, err := s.sign(r, file)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			rims = append(rims, signed)
		}
		if len(rims) == 0 {
			return errors.New("none of the files is a RIM")
		}
		rs, err := s.publish(c.Context(), rims...)
		if err != nil {
			return err
		}
		return a.report(rs)
	}
	return c
}
