package keys

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// kmsTimeout is how long one call to a plugin may take. It leaves a person time
// to touch a token, and stops a hung KMS from stalling a server for ever.
const kmsTimeout = time.Minute

// isKMS reports whether ref starts with a scheme. A scheme is no path, so a
// plugin is only ever looked for in PATH.
func isKMS(ref string) bool {
	scheme, _, ok := strings.Cut(ref, "://")
	return ok && scheme != "" && !strings.ContainsAny(scheme, `/\`)
}

// A kmsKey signs through a plugin. Sigstore's own adapter will not do: it sends
// every message as a digest, which an Ed25519 plugin ignores.
type kmsKey struct {
	ctx    context.Context // crypto.Signer has no place for one
	ref    string
	public crypto.PublicKey
}

func openKMS(ctx context.Context, ref string) (pair, error) {
	k := &kmsKey{ctx: ctx, ref: ref}
	err := k.call(crypto.SHA256, func(ctx context.Context, plugin kms.SignerVerifier) (err error) {
		k.public, err = plugin.PublicKey(options.WithContext(ctx))
		return err
	})
	return pair{k.public, k}, err
}

func (k *kmsKey) call(hash crypto.Hash, f func(context.Context, kms.SignerVerifier) error) (err error) {
	defer func() { // Sigstore's client dereferences a plugin's answer unchecked
		if recover() != nil {
			err = errors.New("the KMS plugin's answer is incomplete")
		}
	}()
	ctx, cancel := context.WithTimeout(k.ctx, kmsTimeout)
	defer cancel()
	plugin, err := kms.Get(ctx, k.ref, hash)
	if errors.Is(err, exec.ErrNotFound) {
		scheme, _, _ := strings.Cut(k.ref, "://")
		return fmt.Errorf("install the KMS plugin %s%s in a folder on PATH", cliplugin.PluginBinaryPrefix, scheme)
	}
	if err != nil {
		return err
	}
	return f(ctx, plugin)
}

func (k *kmsKey) Public() crypto.PublicKey { return k.public }

// Sign checks what the KMS returns: a reference can come to name a newer key,
// and a log that published its signature would be refused by everyone.
func (k *kmsKey) Sign(_ io.Reader, data []byte, opts crypto.SignerOpts) (sig []byte, err error) {
	hash := opts.HashFunc()
	err = k.call(hash, func(ctx context.Context, plugin kms.SignerVerifier) (err error) {
		if hash == 0 {
			sig, err = plugin.SignMessage(bytes.NewReader(data), options.WithContext(ctx), options.WithCryptoSignerOpts(hash))
		} else {
			sig, err = plugin.SignMessage(bytes.NewReader(nil), options.WithContext(ctx), options.WithCryptoSignerOpts(hash), options.WithDigest(data))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", k.ref, err)
	}
	if !verify(k.public, data, sig) {
		return nil, fmt.Errorf("key %s: the KMS's signature does not match the public key that it gave; was the key rotated?", k.ref)
	}
	return sig, nil
}

func verify(pub crypto.PublicKey, data, sig []byte) bool {
	if pub, ok := pub.(*ecdsa.PublicKey); ok {
		return ecdsa.VerifyASN1(pub, data, sig)
	}
	edPub, ok := pub.(ed25519.PublicKey)
	return ok && ed25519.Verify(edPub, data, sig)
}
