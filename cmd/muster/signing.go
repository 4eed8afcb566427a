package main

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/proto"
)

// signFlags are the flags of every command that signs statements.
type signFlags struct {
	keys  []string
	out   string
	lifts []uint
}

func (f *signFlags) register(c *cobra.Command) {
	c.Flags().StringArrayVar(&f.keys, "key", nil, "the signing key: a file or a KMS `REF` (or $MUSTER_KEY)")
	c.Flags().StringVarP(&f.out, "out", "o", "", "write the signed statement to `FILE` and submit nothing")
}

// registerApproval adds the flags of a command whose subject can be barred.
func (f *signFlags) registerApproval(c *cobra.Command) {
	f.register(c)
	c.Flags().UintSliceVar(&f.lifts, "lifts", nil, "approve a subject again in spite of the revocation at this `INDEX` (repeats)")
	c.Flags().Lookup("lifts").DefValue = "0" // or the help shows "(default [])"
}

// A signing is one run of a command that signs.
type signing struct {
	*app
	policy *client.Policy
	keys   []crypto.Signer
	out    string

	// The fields that predicates share.
	origin, service string
	issued          *timestamppb.Timestamp
	lifts           []uint64
}

func (a *app) signing(ctx context.Context, f *signFlags) (*signing, error) {
	policy, err := a.policy()
	if err != nil {
		return nil, err
	}
	s := &signing{app: a, policy: policy, out: f.out, origin: policy.Tlog.Origin(), service: policy.Service}
	if s.keys, err = a.openKeys(ctx, f.keys); err != nil {
		return nil, err
	}
	for _, index := range f.lifts {
		s.lifts = append(s.lifts, uint64(index))
	}
	s.issued = timestamppb.New(time.Now().Truncate(time.Millisecond))
	return s, nil
}

var errNoKey = errors.New("no key: give --key FILE or set MUSTER_KEY")

func (a *app) openKeys(ctx context.Context, refs []string) (keys []crypto.Signer, _ error) {
	if ref := os.Getenv("MUSTER_KEY"); len(refs) == 0 && ref != "" {
		refs = []string{ref}
	}
	if len(refs) == 0 {
		return nil, errNoKey
	}
	for _, ref := range refs {
		key, err := a.openKey(ctx, ref)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (s *signing) sign(p proto.Predicate, attachment []byte) (builds.Signed, error) {
	statement, err := proto.Sign(p, s.keys...)
	return builds.Signed{Statement: statement, Attachment: attachment}, err
}

// notAfter returns the end of an approval that starts now.
func (s *signing) notAfter(validFor durationFlag) *timestamppb.Timestamp {
	return timestamppb.New(s.issued.AsTime().Add(validFor.Duration))
}

// checkedAt returns the instant at which attachments are judged.
func (s *signing) checkedAt(asOf timeFlag) (*timestamppb.Timestamp, error) {
	if asOf.IsZero() {
		return s.issued, nil
	}
	if asOf.After(s.issued.AsTime()) {
		return nil, fmt.Errorf("--as-of: %s is in the future", stamp(asOf.Time))
	}
	return timestamppb.New(asOf.Truncate(time.Millisecond)), nil
}

// settled returns the log once it has had everything witnessed that it holds, so
// that what it says takes account of an earlier attempt that got no answer.
func (s *signing) settled(ctx context.Context) (builds.Log, error) {
	log, err := s.log()
	if err != nil {
		return log, err
	}
	return log, log.Settle(ctx)
}

// publish writes statements to the --out file, or else submits those that the log
// does not hold in substance already. It prints nothing but progress.
func (s *signing) publish(ctx context.Context, statements ...builds.Signed) (results, error) {
	if s.out != "" {
		return writeStatements(s.out, statements)
	}
	log, err := s.settled(ctx)
	if err != nil {
		return nil, err
	}
	return s.submit(ctx, log, statements, true), nil
}

// signAndPublish is the whole of a command that has one plain statement to make.
func (s *signing) signAndPublish(ctx context.Context, p proto.Predicate, attachment []byte) error {
	signed, err := s.sign(p, attachment)
	if err != nil {
		return err
	}
	r, err := s.publish(ctx, signed)
	if err != nil {
		return err
	}
	return s.report(r)
}
