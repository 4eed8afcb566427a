package proto

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// MaxRoots is the most root keys in a charter.
const MaxRoots = 32

// header is what every predicate but the charter begins with.
type header interface {
	Predicate
	GetService() string
	GetSigner() string
}

// want returns nil if ok, and otherwise an error that names a field and its value.
func want[T any](ok bool, field, form string, value T) error {
	if ok {
		return nil
	}
	return fmt.Errorf("%s: want %s, not %.120q", field, form, fmt.Sprint(value))
}

func required(ok bool, field string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("%s is missing", field)
}

// each validates the elements of a list, which must have distinct keys.
func each[T any](field string, list []T, key func(T) string, validate func(T) error) error {
	seen := make(map[string]bool, len(list))
	for i, v := range list {
		if err := validate(v); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
		k := key(v)
		if seen[k] {
			return fmt.Errorf("%s[%d]: %.120q appears twice", field, i, k)
		}
		seen[k] = true
	}
	return nil
}

func itself(s string) string { return s }

func validateOrigin(p Predicate) error {
	origin := p.GetOrigin()
	return cmp.Or(
		want(isVisible(origin, 255) && !strings.Contains(origin, "+"), "origin", "a log's name without spaces or +", origin),
		required(p.GetIssued() != nil, "issued"))
}

func validateServiceName(field, name string) error {
	return want(isWord(name, 64, lower+digits+"._-"), field, "up to 64 of a-z 0-9 . _ -", name)
}

func validateHeader(h header) error {
	sum, ok := strings.CutPrefix(h.GetSigner(), "sha256:")
	return cmp.Or(
		validateOrigin(h),
		validateServiceName("service", h.GetService()),
		want(ok && isHex(sum, 32), "signer", "a key id", h.GetSigner()))
}

func validateNotAfter(p Predicate, notAfter *timestamppb.Timestamp) error {
	if !notAfter.AsTime().After(p.GetIssued().AsTime()) {
		return errors.New("notAfter must be later than issued")
	}
	return nil
}

func validateAttachment(p Predicate, sum string, checkedAt *timestamppb.Timestamp) error {
	if checkedAt.AsTime().After(p.GetIssued().AsTime()) {
		return errors.New("checkedAt must not be later than issued")
	}
	return cmp.Or(want(isHex(sum, 32), "attachment", "a SHA-256 in hex", sum), required(checkedAt != nil, "checkedAt"))
}

func validateLifts(lifts []uint64) error {
	if slices.ContainsFunc(lifts, func(i uint64) bool { return i > MaxIndex }) {
		return errors.New("lifts: index out of range")
	}
	return nil
}

func (c *Charter) validate() error {
	return cmp.Or(
		validateOrigin(c),
		required(c.Version > 0, "version"),
		required(c.RulesVersion > 0, "rulesVersion"),
		want(len(c.Roots) <= MaxRoots, "roots", "at most 32 keys", len(c.Roots)),
		want(c.Threshold > 0 && int64(c.Threshold) <= int64(len(c.Roots)), "threshold", "between 1 and the number of roots", c.Threshold),
		each("roots", c.Roots, func(r *Root) string { return KeyID(r.PublicKey) },
			func(r *Root) error { return required(len(r.PublicKey) > 0, "publicKey") }),
		each("services", c.Services, (*Service).GetName, (*Service).validate))
}

func (s *Service) validate() error {
	return cmp.Or(
		validateServiceName("name", s.Name),
		required(s.MaxLifetime.GetSeconds() > 0, "maxLifetime"),
		each("keys", s.Keys, func(k *Key) string { return KeyID(k.PublicKey) }, (*Key).validate))
}

func (k *Key) validate() error {
	if id := k.Sigstore; id != nil && (id.Issuer == "" || (id.San == "") == (id.SanPattern == "")) {
		return errors.New("sigstore: want an issuer, and either san or sanPattern")
	}
	return cmp.Or(
		required(len(k.PublicKey) > 0, "publicKey"),
		required(k.Role != "", "role"),
		required(k.Role != RoleBuilder || k.Organisation != "", "a builder's organisation"))
}

// image is what builds and releases have in common.
type image interface {
	header
	GetSource() *Source
	GetLaunches() []*Launch
	GetHostConfigs() []string
	GetArtifacts() []*Artifact
	GetLifts() []uint64
}

func validateImage(p image) error {
	uri, commit := p.GetSource().GetUri(), p.GetSource().GetCommit()
	return cmp.Or(
		validateHeader(p),
		want(isSourceURI(uri), "source.uri", "a normalised address", uri),
		want(len(commit) >= 6 && isWord(commit, 64, digits+"abcdef"), "source.commit", "6 to 64 lower-case hex digits", commit),
		required(len(p.GetLaunches()) > 0, "launches"),
		each("launches", p.GetLaunches(), (*Launch).GetDigest, (*Launch).validate),
		each("hostConfigs", p.GetHostConfigs(), itself, func(c string) error {
			return want(isHex(c, 32, 48, 64), "value", "32, 48 or 64 bytes in lower-case hex", c)
		}),
		each("artifacts", p.GetArtifacts(), (*Artifact).GetName, (*Artifact).validate),
		validateLifts(p.GetLifts()))
}

func (l *Launch) validate() error {
	if l.Snp != nil && !strings.HasPrefix(l.Digest, "snp:") || l.Tdx != nil && !strings.HasPrefix(l.Digest, "tdx:") {
		return errors.New("the inputs are for another type of launch digest")
	}
	if t := l.Tdx; t != nil && slices.ContainsFunc([]string{t.Mrtd, t.Rtmr0, t.Rtmr1, t.Rtmr2, t.Rtmr3}, func(r string) bool { return !isHex(r, 48) }) {
		return errors.New("tdx: want five registers of 96 lower-case hex digits")
	}
	return want(TypeOf(l.Digest) == LaunchSubject, "digest", "a launch digest in lower case", l.Digest)
}

func (a *Artifact) validate() error {
	algorithm, sum, _ := strings.Cut(a.Digest, ":")
	ok := algorithm == "sha256" && isHex(sum, 32) || algorithm == "sha384" && isHex(sum, 48) || algorithm == "sha512" && isHex(sum, 64)
	return cmp.Or(required(a.Name != "", "name"), want(ok, "digest", "sha256:, sha384: or sha512: and the hash in lower-case hex", a.Digest))
}

func (b *Build) validate() error {
	if b.Provenance == nil && b.CheckedAt == nil {
		return validateImage(b)
	}
	return cmp.Or(validateImage(b), validateAttachment(b, b.Provenance.GetAttachment(), b.CheckedAt))
}

func (r *Release) validate() error {
	return cmp.Or(
		validateImage(r),
		required(r.Name != "", "name"),
		want(r.Vmpl <= 3, "vmpl", "0 to 3", r.Vmpl),
		validateNotAfter(r, r.NotAfter))
}

func (r *Rim) validate() error {
	for i, v := range r.Values {
		if i > 0 && v.Index <= r.Values[i-1].Index {
			return fmt.Errorf("values[%d]: indexes must ascend", i)
		}
		if len(v.Alternatives) == 0 || slices.ContainsFunc(v.Alternatives, func(a string) bool { return !isHex(a, 32, 48, 64) }) {
			return fmt.Errorf("values[%d]: want alternatives of 32, 48 or 64 bytes in lower-case hex", i)
		}
	}
	return cmp.Or(
		validateHeader(r),
		want(isRimWord(r.Product), "product", "up to 64 of A-Z 0-9 . _ -", r.Product),
		want(isRimWord(r.Version), "version", "up to 64 of A-Z 0-9 . _ -", r.Version),
		required(len(r.Values) > 0, "values"),
		validateAttachment(r, r.Attachment, r.CheckedAt),
		validateNotAfter(r, r.NotAfter),
		validateLifts(r.Lifts))
}

func (f *Floor) validate() error {
	return cmp.Or(
		validateHeader(f),
		required(f.Version > 0, "version"),
		each("snp", f.Snp, (*SnpFloor).scope, (*SnpFloor).validate),
		required(f.Tdx == nil || len(f.Tdx.Statuses) > 0, "tdx.statuses"))
}

// scope names the chips to which a line applies.
func (l *SnpFloor) scope() string {
	scope := fmt.Sprintf("%q", l.Product)
	if l.Model != nil {
		scope += fmt.Sprint(" model ", *l.Model)
	}
	if l.Stepping != nil {
		scope += fmt.Sprint(" stepping ", *l.Stepping)
	}
	return scope
}

func (l *SnpFloor) validate() error {
	highest := max(l.GetModel(), l.GetStepping(), l.BootLoader, l.Tee, l.Snp, l.Microcode, l.Fmc)
	return cmp.Or(
		required(l.Product != "", "product"),
		required(l.Stepping == nil || l.Model != nil, "the model of that stepping"),
		want(highest <= 255, "each number", "0 to 255", highest))
}

func (m *Machine) validate() error {
	return cmp.Or(
		validateHeader(m),
		each("hardware", m.hardware(), itself, func(id string) error {
			return want(TypeOf(id) == HardwareSubject, "id", "hw: and 64 lower-case hex digits", id)
		}),
		validateAttachment(m, m.Attachment, m.CheckedAt),
		validateLifts(m.Lifts))
}

func (r *Revocation) validate() error {
	return cmp.Or(
		validateHeader(r),
		want(TypeOf(r.Subject) != NotASubject, "subject", "a subject in canonical form", r.Subject),
		required(r.Reason != "", "reason"))
}
