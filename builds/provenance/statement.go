package provenance

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/muster-log/muster/proto"
)

const (
	payloadType = "application/vnd.in-toto+json"

	slsaV02 = "https://slsa.dev/provenance/v0.2"
	slsaV1  = "https://slsa.dev/provenance/v1"
	tinfoil = "https://tinfoil.sh/predicate/snp-tdx-multiplatform/v1"

	// maxDepth is the deepest nesting of a statement.
	maxDepth = 200
)

var commitForm = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// readStatement reads a payload that signer has signed.
func readStatement(signer, mediaType string, payload []byte) (*Provenance, error) {
	if mediaType != payloadType {
		return nil, fmt.Errorf("payload type %.80q is not %s", mediaType, payloadType)
	}
	// Unlike encoding/json, protojson refuses repeated keys and heeds their case,
	// so no other reader finds different digests in the same bytes.
	var s intoto.Statement
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(payload, &s); err != nil {
		return nil, fmt.Errorf("in-toto statement: %w", err)
	}
	if s.Type != "https://in-toto.io/Statement/v1" && s.Type != "https://in-toto.io/Statement/v0.1" {
		return nil, fmt.Errorf("unknown statement type %.80q", s.Type)
	}
	if n := len(s.Subject); n == 0 || n > MaxSubjects {
		return nil, fmt.Errorf("%d subjects, want 1 to %d", n, MaxSubjects)
	}
	p := &Provenance{Signer: signer}
	for _, subject := range s.Subject {
		if err := p.readSubject(subject); err != nil {
			return nil, fmt.Errorf("subject %.200q: %w", subject.GetName(), err)
		}
	}
	switch predicate := structpb.NewStructValue(s.Predicate); s.PredicateType {
	case slsaV02:
		p.Source = describedSource(field(predicate, "invocation", "configSource"))
	case slsaV1:
		// Builders list the source first. A later entry is only a dependency.
		if inputs := field(predicate, "buildDefinition", "resolvedDependencies").GetListValue().GetValues(); len(inputs) > 0 {
			p.Source = describedSource(inputs[0])
		}
	case tinfoil:
		digest, err := prefixed("snp", field(predicate, "snp_measurement").GetStringValue(), 48)
		if err != nil {
			return nil, fmt.Errorf("snp_measurement: %w", err)
		}
		p.Launches = []string{digest}
	default:
		return nil, fmt.Errorf("predicate type %.200q is not SLSA provenance v0.2 or v1", s.PredicateType)
	}
	return p, nil
}

func (p *Provenance) readSubject(subject *intoto.ResourceDescriptor) error {
	first := len(p.digests)
	for _, hash := range []struct {
		name string
		size int
	}{{"sha256", 32}, {"sha384", 48}, {"sha512", 64}} {
		if value, ok := subject.GetDigest()[hash.name]; ok {
			digest, err := prefixed(hash.name, value, hash.size)
			if err != nil {
				return err
			}
			p.digests = append(p.digests, digest)
		}
	}
	if len(p.digests) == first {
		return errors.New("has no SHA-256, SHA-384 or SHA-512 digest")
	}
	p.addSubject(&proto.Artifact{Name: subject.GetName(), Digest: p.digests[first]})
	return nil
}

// prefixed returns a digest as statements write it.
func prefixed(prefix, value string, size int) (string, error) {
	b, err := hex.DecodeString(value)
	if err != nil || len(b) != size {
		return "", fmt.Errorf("%s digest %.140q is not %d bytes in hex", prefix, value, size)
	}
	return prefix + ":" + hex.EncodeToString(b), nil
}

// field follows a path of keys. It returns nil where the path ends early.
func field(v *structpb.Value, path ...string) *structpb.Value {
	for _, key := range path {
		v = v.GetStructValue().GetFields()[key]
	}
	return v
}

func describedSource(v *structpb.Value) *proto.Source {
	commit := cmp.Or(field(v, "digest", "gitCommit").GetStringValue(), field(v, "digest", "sha1").GetStringValue())
	return newSource(strings.TrimSuffix(field(v, "uri").GetStringValue(), "@"+commit), commit)
}

// newSource returns nil unless its arguments name a commit of a repository.
func newSource(uri, commit string) *proto.Source {
	uri, err := proto.NormalizeSource(uri)
	if commit = strings.ToLower(commit); err != nil || !commitForm.MatchString(commit) {
		return nil
	}
	return &proto.Source{Uri: uri, Commit: commit}
}
