package main

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

// subjectFlags say what proof and verify are about.
type subjectFlags struct {
	evidenceFlags
	launch, hostConfig            string
	vmpl                          uint32
	bundle                        string
	reportData, nonce, channelKey string
}

const subjectHelp = `The subject is one of:

  --launch DIGEST [--host-config HEX] [--vmpl N]                      an image alone
  --cpu FILE [--certs FILE]... [--collateral DIR] --report-data HEX   a node without GPUs
  --cpu FILE ... --gpu FILE... --nonce HEX --channel-key FILE         a node, as loose files
  --bundle FILE --nonce HEX                                           a node, as it answers
  --gpu FILE... [--gpu-certs FILE] --nonce HEX                        GPU firmware alone`

func (f *subjectFlags) register(c *cobra.Command) {
	f.evidenceFlags.register(c)
	c.Flags().StringVar(&f.launch, "launch", "", "a launch `DIGEST`, snp:HEX or tdx:HEX")
	c.Flags().StringVar(&f.hostConfig, "host-config", "", "with --launch: its HOST_DATA or MRCONFIGID in `HEX` (default all zeros)")
	c.Flags().Uint32Var(&f.vmpl, "vmpl", 0, "with --launch: its VMPL")
	c.Flags().StringVar(&f.bundle, "bundle", "", "a node's bundle, as a `FILE`")
	c.Flags().StringVar(&f.reportData, "report-data", "", "the 64 bytes that the CPU must have signed, in `HEX`")
	c.Flags().StringVar(&f.nonce, "nonce", "", "the 32-byte nonce that was asked, in `HEX`")
	c.Flags().StringVar(&f.channelKey, "channel-key", "", "a `FILE` with the public key that the node talks under")
	c.MarkFlagsOneRequired("launch", "cpu", "gpu", "bundle")
	c.MarkFlagsMutuallyExclusive("launch", "cpu", "bundle")
	c.MarkFlagsMutuallyExclusive("launch", "gpu", "bundle")
	c.MarkFlagsMutuallyExclusive("launch", "report-data", "nonce")
	for _, fromReport := range []string{"cpu", "gpu", "bundle"} {
		c.MarkFlagsMutuallyExclusive(fromReport, "host-config")
		c.MarkFlagsMutuallyExclusive(fromReport, "vmpl")
	}
}

// A subject is a launch alone, or else evidence.
type subject struct {
	launch client.Launch
	bundle *proto.Bundle
}

func (f *subjectFlags) read() (s subject, err error) {
	switch {
	case f.bundle != "":
		s.bundle, err = readUntrusted(f.bundle, proto.ParseBundle)
	case f.launch == "":
		s.bundle, err = f.evidenceFlags.bundle()
	default:
		s.launch.VMPL = f.vmpl
		if s.launch.Digest, err = launchDigest(f.launch); err == nil && f.hostConfig != "" {
			var config []byte
			config, err = hexBytes("host-config", f.hostConfig, 32, 48)
			s.launch.HostConfig = hex.EncodeToString(config)
		}
	}
	return s, err
}

// readUntrusted reads a file that a node wrote. If it does not parse, that is a
// refusal of the node, and no mistake of the user's.
func readUntrusted[T any](name string, parse func([]byte) (T, error)) (v T, err error) {
	data, err := input.File(name, 2*proto.MaxBundleSize)
	if err != nil {
		return v, err
	}
	if v, err = parse(input.Text(data)); err != nil {
		err = malformed(name + ": " + err.Error())
	}
	return v, err
}

func malformed(detail string) error {
	reasons := []client.Reason{{Code: client.Malformed, Detail: detail}}
	return &client.Refusal{Reasons: reasons, Checks: []client.Check{{Name: "format", Reasons: reasons}}}
}

func (a *app) fetchProof(ctx context.Context, s subject) (*proto.Proof, error) {
	claims := client.Claims{Launch: s.launch}
	if s.bundle != nil {
		var err error
		if claims, err = client.ClaimsOf(s.bundle); err != nil {
			return nil, malformed(err.Error())
		}
	}
	service, err := a.service()
	if err != nil {
		return nil, err
	}
	api, err := a.api()
	if err != nil {
		return nil, err
	}
	proof, err := client.FetchProof(ctx, api.HTTP, api.URL, service, claims)
	if exitCode(err) == exitRefused && !errors.As(err, new(*client.Refusal)) {
		err = exitError{exitUsage, err} // the log does not judge, so its objection is to the question
	}
	return proof, err
}

// service returns the service's name. Given --service, it needs no policy.
func (a *app) service() (string, error) {
	if a.serviceName != "" {
		return a.serviceName, nil
	}
	policy, err := a.policy()
	if err != nil {
		return "", err
	}
	return policy.Service, nil
}
