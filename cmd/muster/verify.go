package main

import (
	"context"
	"crypto/x509"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

func (a *app) verifyCommand() *cobra.Command {
	var (
		f          subjectFlags
		proofFile  string
		evidenceAt timeFlag
	)
	c := &cobra.Command{
		Use:   "verify",
		Short: "Judge a node, an image or GPUs as a device does",
		Long: `Judge a subject under the policy, and print each check. With --proof or --bundle
this uses no network. The exit code is 0 if it is accepted and 1 if it is refused.

` + subjectHelp,
		Example: `  muster verify --launch snp:$MEASUREMENT
  muster verify --cpu report.bin --certs vcek.der --certs ask-ark.pem --report-data $DATA --proof proof.json
  muster verify --bundle bundle.json --nonce $NONCE`,
		Args: cobra.NoArgs,
	}
	f.register(c)
	c.Flags().StringVar(&proofFile, "proof", "", "a saved proof, as a `FILE` (default: the bundle's, or else ask the log)")
	c.Flags().Var(&evidenceAt, "evidence-at", "judge vendors' certificates and collateral at this time; the proof must still be fresh now")
	c.RunE = func(c *cobra.Command, _ []string) error {
		v, err := a.verifier()
		if err != nil {
			return err
		}
		view, err := a.verify(c.Context(), v.EvidenceAt(evidenceAt.Time), &f, proofFile)
		return a.printVerdict(f.scope(), view, err)
	}
	return c
}

func (f *subjectFlags) scope() string {
	switch {
	case f.launch != "":
		return scopeLaunch
	case f.cpu == "" && f.bundle == "":
		return scopeGPU
	}
	return scopeNode
}

func (a *app) verify(ctx context.Context, v *client.Verifier, f *subjectFlags, proofFile string) (*verdictView, error) {
	s, err := f.read()
	if err != nil {
		return nil, err
	}
	challenge, err := f.challenge(s.bundle)
	if err != nil {
		return nil, err
	}
	proof := s.bundle.GetProof()
	if proofFile != "" {
		proof, err = readUntrusted(proofFile, proto.ParseProof)
	} else if f.bundle == "" {
		proof, err = a.fetchProof(ctx, s)
	}
	switch now := time.Now(); {
	case err != nil:
		return nil, err
	case f.scope() == scopeLaunch:
		return viewLaunch(v.VerifyLaunch(proof, s.launch, now))
	case f.scope() == scopeGPU:
		return viewGPUs(v.VerifyGPUs(s.bundle.Devices, proof, [32]byte(challenge), now))
	case f.reportData != "":
		return viewNode(v.VerifyReport(s.bundle.Cpu, proof, [64]byte(challenge), now))
	default:
		s.bundle.Proof = proof
		return viewNode(v.VerifyNode(s.bundle, [32]byte(challenge), now))
	}
}

// challenge returns the nonce or REPORT_DATA that the evidence must answer, and
// gives the bundle the channel key that it must bind.
func (f *subjectFlags) challenge(b *proto.Bundle) ([]byte, error) {
	switch {
	case b == nil:
		return nil, nil
	case f.reportData != "" && (len(b.Devices) > 0 || f.channelKey != ""):
		return nil, errors.New("--report-data is for a node without devices and with a binding of its own; else give --nonce and --channel-key")
	case f.reportData != "":
		return hexBytes("report-data", f.reportData, 64)
	case f.cpu != "" && (f.nonce == "" || f.channelKey == ""):
		return nil, errors.New("--cpu needs --nonce and --channel-key or, without --gpu, --report-data: an unbound report could be anyone's")
	case f.channelKey != "" && f.scope() == scopeGPU:
		return nil, errors.New("--channel-key needs --cpu: GPUs alone bind no key")
	case f.channelKey != "":
		key, err := parseFile(f.channelKey, input.MaxYAML, parseChannelKey)
		if err != nil {
			return nil, err
		}
		b.ChannelKey = key // in a bundle too, so that one for another key is unbound
	}
	return hexBytes("nonce", f.nonce, 32)
}

// parseChannelKey takes a public key, or a certificate for one.
func parseChannelKey(data []byte) ([]byte, error) {
	der := input.DER(data)
	if c, err := x509.ParseCertificate(der); err == nil {
		return c.RawSubjectPublicKeyInfo, nil
	}
	if _, err := x509.ParsePKIXPublicKey(der); err != nil {
		return nil, errors.New("want a public key or a certificate, as PEM or DER")
	}
	return der, nil
}
