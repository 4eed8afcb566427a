package main

import (
	"context"
	"crypto"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/muster-log/muster/internal/keys"
	"github.com/muster-log/muster/proto"
)

// password asks for the password of a key file, unless the environment has it.
func (a *app) password(ref string) keys.Password {
	return func() ([]byte, error) {
		if password, ok := os.LookupEnv("MUSTER_KEY_PASSWORD"); ok {
			return []byte(password), nil
		}
		terminal := int(os.Stdin.Fd())
		if !term.IsTerminal(terminal) {
			return nil, fmt.Errorf("%s needs a password: set MUSTER_KEY_PASSWORD, or run this at a terminal", ref)
		}
		fmt.Fprintf(a.stderr, "Password for %s: ", ref)
		defer fmt.Fprintln(a.stderr)
		return term.ReadPassword(terminal)
	}
}

func (a *app) openKey(ctx context.Context, ref string) (crypto.Signer, error) {
	return keys.Open(ctx, ref, a.password(ref))
}

// publicKey returns the public half of a key that signs statements.
func (a *app) publicKey(ctx context.Context, ref string) (*proto.PublicKey, error) {
	public, err := keys.Public(ctx, ref, a.password(ref))
	if err != nil {
		return nil, err
	}
	key, err := proto.NewPublicKey(public)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return key, nil
}
