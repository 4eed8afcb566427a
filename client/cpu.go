package client

import (
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/client/evidence/snp"
	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/proto"
)

// A cpu is a genuine report of either vendor, in the terms that the checks use.
type cpu struct {
	description       string
	launch            Launch
	id                string // empty if the report names no chip
	reportData        []byte
	debug, migratable bool
	expires           time.Time

	// collateral checks the vendor's documents, and says which it found.
	collateral func() (what string, expires time.Time, err error)
	// meets compares the TCB with a floor. It is nil until the TCB is known, which
	// for TDX takes the collateral.
	meets func(*proto.Floor) error
}

func (v *Verifier) verifyCPU(ev *proto.CpuEvidence, at time.Time) (*cpu, error) {
	switch ev.GetType() {
	case proto.TypeSNP:
		return v.verifySNP(ev, v.options(at, v.policy.VendorRoots.AMD))
	case proto.TypeTDX:
		return verifyTDX(ev, v.options(at, v.policy.VendorRoots.Intel))
	}
	return nil, Malformed.because("%v", unknownCPU(ev))
}

func unknownCPU(ev *proto.CpuEvidence) error {
	if ev == nil {
		return errors.New("there is no CPU report")
	}
	return fmt.Errorf("CPU report of the unknown type %.40q", ev.Type)
}

func (v *Verifier) verifySNP(ev *proto.CpuEvidence, o evidence.Options) (*cpu, error) {
	r, err := snp.Verify(ev, o)
	if err != nil {
		_, parseErr := snp.Parse(ev.Report)
		return nil, unverified(parseErr).because("%v", err)
	}
	return &cpu{
		description: fmt.Sprintf("AMD %s (SEV-SNP, %s)", r.Product, r.Signer),
		launch:      snpLaunch(r.Report), id: hardwareID(proto.VendorAMD, r.Chip), reportData: r.ReportData,
		debug: r.Debug(), migratable: r.Migratable(), expires: r.Expires, meets: r.Meets,
		collateral: func() (what string, _ time.Time, err error) {
			if r.HasCRL {
				what = "AMD's CRL"
			} else if v.policy.RequireCRL {
				err = fmt.Errorf("%w: the policy demands AMD's CRL", evidence.ErrNoCollateral)
			}
			return what, r.Expires, err
		},
	}, nil
}

func verifyTDX(ev *proto.CpuEvidence, o evidence.Options) (*cpu, error) {
	q, err := tdx.Verify(ev, o)
	if err != nil {
		_, parseErr := tdx.Parse(ev.Report)
		return nil, unverified(parseErr).because("%v", err)
	}
	c := &cpu{
		description: fmt.Sprintf("Intel platform %x (TDX)", q.FMSPC),
		launch:      tdxLaunch(q.Quote), id: hardwareID(proto.VendorIntel, q.PPID), reportData: q.ReportData,
		debug: q.Debug(), migratable: q.Migratable(), expires: q.Expires,
	}
	c.collateral = func() (string, time.Time, error) {
		status, err := q.Collateral(ev, o)
		if err != nil {
			return "", time.Time{}, err
		}
		c.meets = status.Meets
		return "Intel's TCB info, QE identity and CRLs", status.Expires, nil
	}
	return c, nil
}

func snpLaunch(r *snp.Report) Launch {
	return Launch{Digest: "snp:" + hex.EncodeToString(r.Measurement), HostConfig: hostConfig(r.HostData), VMPL: r.VMPL}
}

func tdxLaunch(q *tdx.Quote) Launch {
	return Launch{Digest: "tdx:" + hex.EncodeToString(tdx.Launch(q.MRTD, q.RTMR)), HostConfig: hostConfig(q.MRConfigID)}
}

func hostConfig(raw []byte) string {
	if config := hex.EncodeToString(raw); !proto.AllowsHostConfig(nil, config) {
		return config
	}
	return ""
}

func hardwareID(vendor string, id []byte) string {
	if id == nil {
		return ""
	}
	return proto.HardwareID(vendor, id)
}
