package provenance

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

// An envelope is a DSSE envelope, in either base64 alphabet.
type envelope struct {
	PayloadType string `json:"payloadType"`
	Payload     string `json:"payload"`
	Signatures  []struct {
		Sig  string `json:"sig"`
		Cert string `json:"cert"`
	} `json:"signatures"`
}

// verify requires one signature by the key whose DER is given.
func (e envelope) verify(der []byte) (*Provenance, error) {
	switch {
	case len(e.Signatures) == 0:
		return nil, errors.New("want a Sigstore bundle or a signed DSSE envelope")
	case len(e.Signatures) > MaxEnvelopes:
		return nil, fmt.Errorf("%d signatures, over the limit of %d", len(e.Signatures), MaxEnvelopes)
	case len(der) == 0 && e.Signatures[0].Cert != "":
		return nil, errors.New("a bare envelope with a short-lived certificate has no trusted time, and cannot be verified offline: use a Sigstore bundle")
	case len(der) == 0:
		return nil, errors.New("a bare DSSE envelope needs the public key that signed it")
	}
	key, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, fmt.Errorf("public key: %w", err)
	}
	verifier, err := signature.LoadDefaultVerifier(key)
	if err != nil {
		return nil, fmt.Errorf("public key: %w", err)
	}
	id, payload := proto.KeyID(der), input.Binary([]byte(e.Payload))
	signed := dsse.PAE(e.PayloadType, payload)
	for _, s := range e.Signatures {
		if verifier.VerifySignature(bytes.NewReader(input.Binary([]byte(s.Sig))), bytes.NewReader(signed)) == nil {
			return readStatement(id, e.PayloadType, payload)
		}
	}
	return nil, fmt.Errorf("the envelope is not signed by key %s", id)
}
