package tdx

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/muster-log/muster/client/evidence"
	"github.com/muster-log/muster/proto"
)

// rootPin is the pin of the Intel SGX Root CA.
const rootPin = "a0af031289f5d5d4132f9186068a7fc13628633ba235777472e29b6b6c67a49e"

// A Platform is what a PCK certificate says about its machine.
type Platform struct {
	// PPID names the machine (16 bytes).
	PPID []byte
	// InstanceID names its registration with Intel. Not every certificate has one.
	InstanceID []byte
	// FMSPC names its model (6 bytes), for which Intel publishes TCB info.
	FMSPC []byte
	// CPUSVN and PCESVN are the security versions for which the key was issued.
	CPUSVN [16]byte
	PCESVN uint16

	pceID []byte
}

// Verified is a quote from a platform under a trusted root.
type Verified struct {
	*Quote
	Platform
	// Chain leads from the PCK certificate to the root. It must not be changed.
	Chain []*x509.Certificate
	// Expires is when the first of those certificates lapses.
	Expires time.Time
}

// Verify checks the four links from a quote to Intel's root, or an extra one:
// the attestation key signs the quote, an enclave's report names that key, the
// PCK signs that report, and the PCK is certified.
//
// It uses no collateral, so it does not show whose enclave that is. Call
// [Verified.Collateral] before trusting anything but the Platform.
func Verify(ev *proto.CpuEvidence, o evidence.Options) (*Verified, error) {
	q, err := Parse(ev.GetReport())
	if err != nil {
		return nil, err
	}
	v, err := verify(q, o)
	if err != nil {
		return nil, fmt.Errorf("tdx quote: %w", err)
	}
	return v, nil
}

func verify(q *Quote, o evidence.Options) (*Verified, error) {
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), append([]byte{4}, q.key...))
	if err != nil {
		return nil, fmt.Errorf("attestation key: %w", err)
	}
	if !signedBy(key, q.signed, q.signature) {
		return nil, errors.New("its signature does not verify under its attestation key")
	}
	var binding [64]byte
	digest := sha256.Sum256(slices.Concat(q.key, q.qeAuth))
	if copy(binding[:], digest[:]); !bytes.Equal(q.qe[320:], binding[:]) {
		return nil, errors.New("the quoting enclave's report does not name the attestation key")
	}
	pool, err := o.Parse(q.Certificates)
	if err != nil {
		return nil, err
	}
	if !signedBy(pool[0].PublicKey, q.qe, q.qeSignature) {
		return nil, errors.New("the quoting enclave's report is not signed by the PCK")
	}
	pin, _ := hex.DecodeString(rootPin)
	chain, err := o.Chain(pool[0], pool, evidence.Pin(pin))
	if err != nil {
		return nil, err
	}
	if len(chain) != 3 {
		return nil, fmt.Errorf("its chain has %d certificates, want 3", len(chain))
	}
	p, err := ParsePlatform(chain[0])
	if err != nil {
		return nil, err
	}
	return &Verified{Quote: q, Platform: *p, Chain: chain, Expires: evidence.Expiry(chain)}, nil
}

// signedBy checks a P-256 signature that is r and then s, each big-endian.
func signedBy(key any, message, signature []byte) bool {
	k, ok := key.(*ecdsa.PublicKey)
	if !ok || k.Curve != elliptic.P256() || len(signature) != 64 {
		return false
	}
	digest := sha256.Sum256(message)
	return ecdsa.Verify(k, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}

// oidSGX is Intel's extension: nested sequences of (OID, value) pairs.
const oidSGX = "1.2.840.113741.1.13.1"

// ParsePlatform reads a PCK certificate. It checks no signature.
func ParsePlatform(pck *x509.Certificate) (*Platform, error) {
	var fields map[string]asn1.RawValue
	for _, e := range pck.Extensions {
		if e.Id.String() == oidSGX {
			fields = pairs(e.Value)
		}
	}
	p := &Platform{
		PPID:       fields[oidSGX+".1"].Bytes,
		pceID:      fields[oidSGX+".3"].Bytes,
		FMSPC:      fields[oidSGX+".4"].Bytes,
		InstanceID: fields[oidSGX+".6"].Bytes,
	}
	if len(p.PPID) != 16 || len(p.pceID) != 2 || len(p.FMSPC) != 6 {
		return nil, fmt.Errorf("certificate %q lacks a PPID, PCE id or FMSPC", pck.Subject.CommonName)
	}
	tcb := pairs(fields[oidSGX+".2"].FullBytes)
	var svn [17]int
	for i := range svn {
		_, err := asn1.Unmarshal(tcb[fmt.Sprintf("%s.2.%d", oidSGX, i+1)].FullBytes, &svn[i])
		if err != nil || svn[i] < 0 {
			return nil, fmt.Errorf("certificate %q lacks TCB component %d", pck.Subject.CommonName, i+1)
		}
	}
	for i := range p.CPUSVN {
		p.CPUSVN[i] = byte(svn[i])
	}
	p.PCESVN = uint16(svn[16])
	return p, nil
}

// pairs decodes a sequence of (OID, value) pairs. A damaged one gives none.
func pairs(der []byte) map[string]asn1.RawValue {
	var list []struct {
		ID    asn1.ObjectIdentifier
		Value asn1.RawValue
	}
	_, _ = asn1.Unmarshal(der, &list)
	m := make(map[string]asn1.RawValue, len(list))
	for _, p := range list {
		m[p.ID.String()] = p.Value
	}
	return m
}
