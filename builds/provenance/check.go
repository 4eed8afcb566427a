package provenance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-log/muster/proto"
)

// Check verifies a file, and requires it to back a build:
//
//   - the source's URI and commit are the build's;
//   - each launch digest that the file states is one of the build's;
//   - each artefact of the build is a subject, by digest, except SEV-SNP
//     firmware and the inputs of a launch digest that the file states;
//   - the two share at least one artefact or launch digest.
//
// The caller finds the file by its attachment hash, and takes trust.PublicKey
// from the build and trust.Identity from the charter.
func Check(build *proto.Build, file []byte, trust Trust) error {
	p, err := Verify(file, trust)
	if err != nil {
		return err
	}
	if err := p.backs(build); err != nil {
		return fmt.Errorf("provenance: %w", err)
	}
	return nil
}

func (p *Provenance) backs(build *proto.Build) error {
	switch {
	case p.Source == nil:
		return errors.New("it names no source and commit")
	case p.doubt != nil:
		return p.doubt
	case p.Source.Uri != build.GetSource().GetUri() || p.Source.Commit != build.GetSource().GetCommit():
		return fmt.Errorf("its source is %s, not %q", sourceName(p.Source), sourceName(build.GetSource()))
	}
	for _, digest := range p.Launches {
		if !slices.ContainsFunc(build.GetLaunches(), func(l *proto.Launch) bool { return l.GetDigest() == digest }) {
			return fmt.Errorf("its launch digest %s is not one of the build's", digest)
		}
	}
	shared := len(p.Launches) > 0
	for _, a := range build.GetArtifacts() {
		if slices.Contains(p.digests, a.GetDigest()) {
			shared = true
		} else if !p.excuses(build, a.GetName()) {
			return fmt.Errorf("artefact %q with digest %s is not among its subjects", a.GetName(), a.GetDigest())
		}
	}
	if !shared {
		return errors.New("none of its subjects is an artefact of the build")
	}
	return nil
}

// excuses reports whether an artefact need not be a subject. Firmware usually
// comes from the host's operator, and a stated launch digest covers its inputs.
func (p *Provenance) excuses(build *proto.Build, name string) bool {
	return name != "" && slices.ContainsFunc(build.GetLaunches(), func(l *proto.Launch) bool {
		in := l.GetSnp()
		if name == in.GetKernel() || name == in.GetInitrd() {
			return slices.Contains(p.Launches, l.GetDigest())
		}
		return name == in.GetFirmware()
	})
}
