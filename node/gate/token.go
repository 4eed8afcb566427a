package gate

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/proto"
)

// token returns an Entity Attestation Token (RFC 9711) that says what passed, and
// that ends with the lease.
func (g *Gate) token(e exchange, lease grant, v *client.NodeVerdict, policy *client.Policy) (string, error) {
	claims := map[string]any{
		"iss": g.id, "sub": proto.KeyID(v.ChannelKey), "aud": e.name,
		"iat": lease.Issued.Unix(), "exp": lease.Expires.Unix(),
		"eat_profile": "urn:muster:eat:v1", "eat_nonce": e.nonce,
		"dbgstat": "disabled-since-boot", "swname": v.Release.Name,
		"muster": map[string]any{
			"log": policy.Tlog.Origin(), "service": policy.Service, "release": v.Release.Index,
			"launch": v.Launch.Digest, "hostConfig": v.Launch.HostConfig,
			"cpu": v.Hardware.CPU, "devices": append([]string{}, slices.Concat(v.Hardware.GPUs, v.Hardware.Switches)...),
		},
	}
	if id, _ := hex.DecodeString(strings.TrimPrefix(v.Hardware.CPU, "hw:")); len(id) > 0 {
		const typeRandom = 0x01 // which covers the hash of a unique id
		claims["ueid"] = base64.RawURLEncoding.EncodeToString(append([]byte{typeRandom}, id...))
	}
	return g.sign(tokenType, claims)
}

// sign returns a compact JWS. Its type keeps a grant and a token apart.
func (g *Gate) sign(contentType jose.ContentType, value any) (string, error) {
	payload, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	key := jose.SigningKey{Algorithm: g.algorithm, Key: cryptosigner.Opaque(g.config.Key)}
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType(contentType).WithHeader("kid", g.id))
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

func (g *Gate) keySet() jose.JSONWebKeySet {
	return jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: g.config.Key.Public(), KeyID: g.id, Algorithm: string(g.algorithm), Use: "sig"}}}
}
