// Package gate releases secrets to nodes that pass, under a lease.
//
// A node pins its gate's public key, and then:
//
//  1. gets a nonce from POST /v1/nonce;
//  2. makes an X25519 key for this one exchange, and attests it with the nonce
//     SHA-256("muster/gate/v1", 0, the gate's key id, 0, the secret's name, 0, nonce);
//  3. sends the bundle to POST /v1/secrets/NAME?nonce=NONCE;
//  4. gets a JWS by the gate's key, whose payload holds the lease and, sealed to the
//     attested key with HPKE (X25519, HKDF-SHA256, AES-256-GCM), the secret and a token.
//
// So the exchange needs no TLS to keep the secret, or to show who sent it.
//
// A lease binds only a node that honours it. A released secret cannot be recalled.
package gate

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/proto"
)

// The codes with which a gate refuses, besides those of package client.
const (
	UnknownSecret client.Code = "unknown-secret" // the gate holds no secret of that name
	NotAllowed    client.Code = "not-allowed"    // the node passes, but the secret is for other images
)

const (
	noncePath   = "/v1/nonce"
	secretsPath = "/v1/secrets/"
	jwksPath    = "/.well-known/jwks.json"

	grantType = "muster-grant+jws"
	tokenType = "eat+jwt"
)

type nonceAnswer struct {
	Nonce string `json:"nonce"`
}

// A grant is what a gate signs in answer to a node that passes.
type grant struct {
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires"`
	Sealed  []byte    `json:"sealed"`
}

// contents are what a grant seals. The token is among them so that a captured
// answer does not yield even that.
type contents struct {
	Secret []byte `json:"secret"`
	Token  string `json:"token"`
}

// An exchange is one request for one secret of one gate.
type exchange struct{ gateID, name, nonce string }

func (e exchange) label() string {
	return "muster/gate/v1\x00" + e.gateID + "\x00" + e.name + "\x00" + e.nonce
}

// attested is the nonce of the node's bundle, which is thus good for nothing else.
func (e exchange) attested() [32]byte { return sha256.Sum256([]byte(e.label())) }

// info binds a sealed secret to its exchange and its lease.
func (e exchange) info(g grant) []byte {
	return fmt.Appendf(nil, "%s\x00%d\x00%d", e.label(), g.Issued.UnixNano(), g.Expires.UnixNano())
}

// identify returns the id of a gate's key, and the algorithm with which it signs.
func identify(key crypto.PublicKey) (id string, _ jose.SignatureAlgorithm, _ error) {
	public, err := proto.NewPublicKey(key)
	if err != nil {
		return "", "", fmt.Errorf("the gate's key: %w", err)
	}
	if k, ok := key.(*ecdsa.PublicKey); ok {
		return public.ID(), jose.SignatureAlgorithm(fmt.Sprint("ES", k.Params().BitSize)), nil
	}
	return public.ID(), jose.EdDSA, nil
}

func refusal(reasons ...client.Reason) *client.Refusal {
	return &client.Refusal{Reasons: reasons, Checks: []client.Check{{Name: "gate", Reasons: reasons}}}
}
