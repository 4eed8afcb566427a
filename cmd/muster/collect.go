package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/node"
	"github.com/muster-log/muster/node/sim"
	"github.com/muster-log/muster/proto"
)

func (a *app) collectCommand() *cobra.Command {
	var (
		f                   hardwareFlags
		nonceHex, out, rims string
		noProof             bool
	)
	c := &cobra.Command{
		Use:   "collect",
		Short: "Write this node's evidence as one bundle",
		Long: `Write this node's evidence as one bundle, for "muster admit" or "muster verify --bundle".
Given a policy or a log, it staples the node's proof. The bundle's channel key is
thrown away, so nobody can talk to anyone on the strength of it.`,
		Example: `  muster collect --nvattest nvattest -o bundle.json
  muster collect --simulate --sim-gpus 2 --sim-rims rims -o bundle.json`,
		Args: cobra.NoArgs,
	}
	f.simulatedOnly.StringVar(&rims, "sim-rims", "", "write the simulated devices' RIM files to this `DIR`, for \"muster rim\"")
	f.register(c)
	c.Flags().StringVar(&nonceHex, "nonce", "", "the 32-byte nonce to answer, in `HEX` (default: a random one)")
	c.Flags().StringVarP(&out, "out", "o", "", "write it to this `FILE` in place of standard output")
	c.Flags().BoolVar(&noProof, "no-proof", false, "do not ask the log for a proof")
	c.RunE = func(c *cobra.Command, _ []string) (err error) {
		nonce := make([]byte, 32)
		if rand.Read(nonce); c.Flags().Changed("nonce") {
			if nonce, err = hexBytes("nonce", nonceHex, len(nonce)); err != nil {
				return err
			}
		}
		h, err := a.hardware(c.Context(), &f, a.logger(slog.LevelWarn))
		if err != nil {
			return err
		}
		b, err := a.collect(c.Context(), h, [32]byte(nonce), !noProof && (a.policyFile != "" || a.logURL != ""))
		if err != nil {
			return err
		}
		if rims != "" {
			if err := writeSimulatedRIMs(rims, h.(*sim.Node)); err != nil {
				return err
			}
		}
		return a.writeBundle(b, out, hex.EncodeToString(nonce), f.simulate)
	}
	return c
}

func (a *app) collect(ctx context.Context, h node.Hardware, nonce [32]byte, withProof bool) (*proto.Bundle, error) {
	public, _, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return nil, err
	}
	b, err := node.Attest(ctx, h, nonce, key)
	if err != nil {
		return nil, exitError{exitNoAnswer, err}
	}
	if withProof {
		if b.Proof, err = a.fetchProof(ctx, subject{bundle: b}); err != nil {
			return nil, fmt.Errorf("%w; for a bundle without its proof, give --no-proof", err)
		}
	}
	return b, nil
}

func (a *app) writeBundle(b *proto.Bundle, out, nonce string, simulated bool) error {
	data := append(proto.Marshal(b), '\n')
	if out == "" || out == "-" {
		a.notef("The bundle answers the nonce %s.", nonce)
		_, err := a.stdout.Write(data)
		return err
	}
	claims, err := client.ClaimsOf(b)
	if err != nil {
		return err
	}
	if err := os.WriteFile(out, data, 0o644); err != nil {
		return err
	}
	hardware := hardwareIDs(claims.Hardware)
	return a.print(map[string]any{
		"file": out, "nonce": nonce, "launch": claims.Launch.Digest, "hardware": hardware,
		"proof": b.Proof != nil, "simulated": simulated,
	}, func(w io.Writer) {
		row(w, "Wrote", out)
		row(w, "Nonce", nonce)
		row(w, "Launch", claims.Launch.Digest)
		row(w, "Hardware", hardware...)
	})
}

// hardwareIDs lists a machine's CPU, unless it is hidden, and then its devices.
func hardwareIDs(h client.Hardware) []string {
	ids := []string{}
	if h.CPU != "" {
		ids = append(ids, h.CPU)
	}
	return append(append(ids, h.GPUs...), h.Switches...)
}

func writeSimulatedRIMs(dir string, n *sim.Node) error {
	if len(n.NVIDIA) == 0 {
		return errors.New("--sim-rims needs --sim-gpus or --sim-switches: a CPU has no RIM files")
	}
	vendor, err := sim.NewNVIDIA([]byte(sim.DevSeed))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	written := map[sim.NVIDIAFirmware]bool{}
	for _, d := range n.NVIDIA {
		if written[d.Firmware] {
			continue
		}
		written[d.Firmware] = true
		files, err := vendor.RIMs(d.Firmware)
		if err != nil {
			return err
		}
		for i, file := range files {
			name := fmt.Sprintf("simulated-%s-%d.xml", d.Firmware.Product, i+1)
			if err := os.WriteFile(filepath.Join(dir, name), file, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
