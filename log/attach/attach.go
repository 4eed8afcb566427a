// Package attach checks what the rules cannot: that a statement says what its
// attachment says. The door of the log and every auditor make the same checks,
// each at the statement's own checkedAt, so the answer does not change with time.
package attach

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/proto"
)

// MaxSize is the largest attachment of any kind, in bytes. The parser of each
// kind has its own limit, which is no larger.
const MaxSize = proto.MaxBundleSize

// MaxIssuedAhead is how far a statement's time of issue may be ahead of the clock.
const MaxIssuedAhead = 5 * time.Minute

// ErrCannotJudge marks an attachment that the policy gives no means to check.
// Any other error from [Checker.Check] means that the statement is unsupported.
var ErrCannotJudge = errors.New("cannot judge")

// A Checker checks attachments under one policy, and remembers the certificates
// that it has verified. It is safe for concurrent use.
type Checker struct {
	policy *client.Policy
}

// NewChecker returns a checker for a policy, which must not change afterwards.
func NewChecker(policy *client.Policy) (*Checker, error) {
	return &Checker{policy: policy}, nil
}

// Check checks a statement of any kind against its attachment, which is nil if
// it names none. The charter is the one under which the statement is valid.
func (c *Checker) Check(s *proto.Statement, attachment []byte, charter *proto.Charter) error {
	if err := checkRegisters(s); err != nil {
		return err
	}
	want, _ := s.Attachment()
	if want == "" {
		return nil
	}
	if sum := sha256.Sum256(attachment); hex.EncodeToString(sum[:]) != want {
		return fmt.Errorf("the %s names the attachment %s, and this is %x", s.Kind, want, sum)
	}
	return fmt.Errorf("%w the attachment of a %s in this build", ErrCannotJudge, s.Kind)
}

// checkRegisters requires the TDX registers of each launch to give its digest.
func checkRegisters(s *proto.Statement) error {
	for _, l := range slices.Concat(s.Build().GetLaunches(), s.Release().GetLaunches()) {
		t := l.GetTdx()
		if t == nil {
			continue
		}
		var r [5][]byte
		for i, register := range []string{t.Mrtd, t.Rtmr0, t.Rtmr1, t.Rtmr2, t.Rtmr3} {
			r[i], _ = hex.DecodeString(register) // the statement's parser has checked it
		}
		if digest := fmt.Sprintf("%s:%x", proto.TypeTDX, tdx.Launch(r[0], [4][]byte(r[1:]))); digest != l.Digest {
			return fmt.Errorf("the registers given for %s hash to %s", l.Digest, digest)
		}
	}
	return nil
}
