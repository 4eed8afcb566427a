package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

// summary says in one line what a statement is.
func summary(s *proto.Statement) string { return oneLine(string(s.Kind) + " " + gist(s)) }

func gist(s *proto.Statement) string {
	subject := ""
	if subjects := s.Subjects(); len(subjects) > 0 {
		subject = short(subjects[0])
		if len(subjects) > 1 && s.Kind != proto.KindMachine {
			subject += fmt.Sprintf(" and %d more", len(subjects)-1)
		}
	}
	switch p := s.Predicate.(type) {
	case *proto.Charter:
		return fmt.Sprintf("version %d, %d of %s", p.Version, p.Threshold, count(len(p.Roots), "root", "roots"))
	case *proto.Floor:
		return fmt.Sprintf("version %d", p.Version)
	case *proto.Build:
		return fmt.Sprintf("%s from %s@%.12s", subject, p.Source.Uri, p.Source.Commit)
	case *proto.Release:
		return fmt.Sprintf("%q, %s", p.Name, subject)
	case *proto.Rim:
		return p.Product + "/" + p.Version
	case *proto.Machine:
		if p.Name != "" {
			subject = fmt.Sprintf("%q, %s", p.Name, subject)
		}
		if len(p.Gpus)+len(p.Switches) == 0 {
			return subject
		}
		return fmt.Sprintf("%s with %s and %s", subject, count(len(p.Gpus), "GPU", "GPUs"), count(len(p.Switches), "switch", "switches"))
	}
	return fmt.Sprintf("%s: %q", subject, s.Revocation().GetReason())
}

// A statementView is the JSON form of a statement in every command's output.
type statementView struct {
	ID        string          `json:"id"`
	Origin    string          `json:"origin"`
	Service   string          `json:"service,omitempty"`
	Signer    string          `json:"signer,omitempty"`
	Issued    time.Time       `json:"issued"`
	NotAfter  time.Time       `json:"notAfter,omitzero"`
	Subjects  []string        `json:"subjects,omitempty"`
	Predicate json.RawMessage `json:"predicate"`

	statement *proto.Statement
}

func viewStatement(s *proto.Statement) *statementView {
	return &statementView{
		ID: hex.EncodeToString(s.ID[:]), Origin: s.Origin, Service: s.Service, Signer: s.Signer, Issued: s.Issued,
		NotAfter: s.NotAfter(), Subjects: s.Subjects(), Predicate: proto.Marshal(s.Predicate), statement: s,
	}
}

// statementText lists all that a statement says, for a person about to sign or trust it.
func statementText(w io.Writer, s *proto.Statement) {
	row(w, "id", hex.EncodeToString(s.ID[:]))
	row(w, "origin", s.Origin)
	row(w, "service", s.Service)
	row(w, "signer", s.Signer)
	row(w, "issued", stamp(s.Issued))
	row(w, "expires", stamp(s.NotAfter()))
	switch p := s.Predicate.(type) {
	case *proto.Charter:
		charterText(w, p)
		for _, sig := range s.Envelope.Signatures {
			row(w, "signature by", sig.Keyid)
		}
	case *proto.Floor:
		floorText(w, p)
	case *proto.Build:
		imageText(w, s, p.Launches, p.Artifacts)
	case *proto.Release:
		row(w, "name", p.Name)
		row(w, "vmpl", fmt.Sprint(p.Vmpl))
		imageText(w, s, p.Launches, p.Artifacts)
	case *proto.Rim:
		row(w, "subject", s.Subjects()...)
		row(w, "values", fmt.Sprint(len(p.Values)))
	case *proto.Machine:
		row(w, "name", p.Name)
		row(w, "cpu", p.Cpu)
		row(w, "gpus", p.Gpus...)
		row(w, "switches", p.Switches...)
	case *proto.Revocation:
		row(w, "subject", p.Subject)
		row(w, "reason", p.Reason)
	}
	if sum, checkedAt := s.Attachment(); sum != "" {
		row(w, "attachment", "blob/"+sum+", judged at "+stamp(checkedAt))
	}
	for _, index := range s.Lifts() {
		row(w, "lifts", fmt.Sprint("the revocation at ", index))
	}
}

func imageText(w io.Writer, s *proto.Statement, launches []*proto.Launch, artifacts []*proto.Artifact) {
	row(w, "source", s.Source().Uri+"@"+s.Source().Commit)
	for _, l := range launches {
		row(w, "launch", l.Digest)
		if in := l.Snp; in != nil {
			row(w, "", fmt.Sprintf("  %s, command line %q", guestText(in), in.Cmdline))
		}
	}
	row(w, "host configs", s.HostConfigs()...)
	for _, a := range artifacts {
		row(w, "artefact", strings.TrimSpace(a.Name+" "+a.Digest+" "+a.Url))
	}
}

func guestText(in *proto.SnpInputs) string {
	return fmt.Sprintf("%s, %s of type %#x, features %#x", in.Vmm, count(int(in.Vcpus), "vCPU", "vCPUs"), in.VcpuSignature, in.GuestFeatures)
}

func charterText(w io.Writer, c *proto.Charter) {
	row(w, "version", fmt.Sprintf("%d, under rules version %d", c.Version, c.RulesVersion))
	row(w, "threshold", fmt.Sprint(c.Threshold))
	for _, root := range c.Roots {
		row(w, "root", proto.KeyID(root.PublicKey))
	}
	for _, s := range c.Services {
		row(w, "service", fmt.Sprintf("%s: %s, approvals of at most %s", s.Name, count(int(s.MinBuilders), "builder", "builders"), input.FormatDuration(s.MaxLifetime.AsDuration())))
		for _, k := range s.Keys {
			line := strings.TrimSpace(proto.KeyID(k.PublicKey) + " " + k.Organisation)
			if k.Retired {
				line += " (retired)"
			}
			row(w, oneLine("  "+k.Role), line)
			if id := k.Sigstore; id != nil {
				row(w, "", strings.TrimSpace("  Sigstore: "+id.Issuer+" "+id.San+id.SanPattern+" "+id.Repository))
			}
		}
	}
}

func floorText(w io.Writer, f *proto.Floor) {
	row(w, "version", fmt.Sprint(f.Version))
	for _, l := range f.Snp {
		scope := l.Product
		if l.Model != nil {
			scope += fmt.Sprintf(" model %#x", *l.Model)
		}
		if l.Stepping != nil {
			scope += fmt.Sprint(" stepping ", *l.Stepping)
		}
		row(w, oneLine(scope), fmt.Sprintf("boot loader %d, TEE %d, SNP %d, microcode %d, FMC %d", l.BootLoader, l.Tee, l.Snp, l.Microcode, l.Fmc))
	}
	if f.Tdx != nil {
		row(w, "TDX", fmt.Sprintf("%s; evaluation number %d or later", strings.Join(f.Tdx.Statuses, ", "), f.Tdx.MinEvaluation))
	}
}

func reproductionText(w io.Writer, r *builds.Reproduction) {
	line := fmt.Sprintf("Not reproduced yet: built by %d of the %d organisations needed", len(r.By), r.Required)
	if r.Reproduced {
		line = "Reproduced by " + count(len(r.By), "organisation", "organisations")
	}
	if len(r.By) > 0 {
		line += " (" + strings.Join(r.By, ", ") + ")"
	}
	if len(r.Awaited) > 0 && !r.Reproduced {
		line += "; awaiting " + strings.Join(r.Awaited, ", ")
	} else if len(r.Awaited) > 0 {
		line += ", which is enough; not by " + strings.Join(r.Awaited, ", ")
	}
	fmt.Fprintln(w, oneLine(line))
	for _, d := range r.Disputes {
		x, y := d.Sides[0], d.Sides[1]
		line := fmt.Sprintf("Dispute: %s got %s (entry %d), but %s got %s (entry %d)", x.Organisation, short(x.Launch), x.Index, y.Organisation, short(y.Launch), y.Index)
		if len(d.Artifacts) > 0 {
			line += "; artefacts that differ: " + strings.Join(d.Artifacts, ", ")
		}
		fmt.Fprintln(w, oneLine(line))
	}
}
