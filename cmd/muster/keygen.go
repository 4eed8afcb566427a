package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/internal/keys"
	"github.com/muster-log/muster/internal/notekey"
	"github.com/muster-log/muster/proto"
)

func (a *app) keygenCommand() *cobra.Command {
	var (
		algorithm, origin, witness string
		encrypt                    bool
	)
	c := &cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a key",
		Long: `Make a private key in FILE, and its public key beside it with the ending .pub.
An existing file is never overwritten.`,
		Example: `  muster keygen publisher.key --password
  muster keygen log.key --origin log.example.com
  muster keygen witness.key --witness witness.example.com --algorithm ml-dsa-44`,
		Args: cobra.ExactArgs(1),
	}
	c.Flags().StringVar(&algorithm, "algorithm", keys.Ed25519, "ed25519, p256, p384 or, for a witness, ml-dsa-44")
	c.Flags().BoolVar(&encrypt, "password", false, "encrypt it under $MUSTER_KEY_PASSWORD, or a password typed at the terminal")
	c.Flags().StringVar(&origin, "origin", "", "also print its verifier key as the key of the log with this `NAME`")
	c.Flags().StringVar(&witness, "witness", "", "also print its verifier key as the key of the witness with this `NAME`")
	c.MarkFlagsMutuallyExclusive("origin", "witness")
	c.RunE = func(_ *cobra.Command, args []string) error {
		key, err := keys.Generate(strings.ToLower(algorithm))
		if err != nil {
			return err
		}
		out := keyView{File: args[0], PublicFile: keys.PublicPath(args[0])}
		if err := out.describe(key.Public(), origin, witness); err != nil {
			return err
		}
		var password []byte
		if encrypt {
			if password, err = a.newPassword(out.File); err != nil {
				return err
			}
		}
		if err := keys.Save(out.File, key, password); err != nil {
			return err
		}
		return a.print(out, out.text)
	}
	return c
}

func (a *app) newPassword(file string) ([]byte, error) {
	password, err := a.password(file)()
	if err != nil {
		return nil, err
	}
	if len(password) == 0 {
		return nil, errors.New("the password is empty")
	}
	again, err := a.password(file + " (again)")()
	if err == nil && !bytes.Equal(password, again) {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

type keyView struct {
	File        string `json:"file,omitempty"`
	PublicFile  string `json:"publicFile,omitempty"`
	ID          string `json:"id,omitempty"`
	PublicKey   string `json:"publicKey,omitempty"`
	VerifierKey string `json:"verifierKey,omitempty"`
}

func (v *keyView) describe(public any, origin, witness string) (err error) {
	if k, err := proto.NewPublicKey(public); err == nil { // an ML-DSA key signs no statements, and has no id
		v.ID, v.PublicKey = k.ID(), base64.StdEncoding.EncodeToString(k.Bytes())
	}
	if origin != "" {
		v.VerifierKey, err = notekey.LogVerifierKey(origin, public)
	} else if witness != "" {
		v.VerifierKey, err = notekey.WitnessVerifierKey(witness, public)
	}
	return err
}

func (v keyView) text(w io.Writer) {
	row(w, "private key", v.File)
	row(w, "public key", v.PublicFile, v.PublicKey)
	row(w, "key id", v.ID)
	row(w, "verifier key", v.VerifierKey)
}
