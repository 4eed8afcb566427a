package notekey

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"strings"
	"testing"
	"time"

	"filippo.io/mldsa"
	"golang.org/x/mod/sumdb/note"
)

func TestLogSignerAgreesWithTheNotePackage(t *testing.T) {
	pub, key, _ := ed25519.GenerateKey(nil)
	signer, err := Log("example.com/log", key)
	if err != nil {
		t.Fatal(err)
	}
	want, _ := note.NewEd25519VerifierKey("example.com/log", pub)
	if got, _ := LogVerifierKey("example.com/log", pub); got != want || signer.VerifierKey() != want {
		t.Fatalf("verifier keys %s and %s, want %s", got, signer.VerifierKey(), want)
	}
	verifier, _ := note.NewVerifier(want)
	signed, _ := note.Sign(&note.Note{Text: "text\n"}, signer)
	if _, err := note.Open(signed, note.VerifierList(verifier)); err != nil {
		t.Error(err)
	}
}

func TestUnusableKeyOrNameIsRefused(t *testing.T) {
	_, ed, _ := ed25519.GenerateKey(nil)
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), nil)
	ml65, _ := mldsa.GenerateKey(mldsa.MLDSA65())
	refused := func(name string, key crypto.Signer) {
		_, logErr := Log(name, key)
		_, witnessErr := Witness(name, key, time.Now)
		_, keyErr := WitnessVerifierKey(name, key.Public())
		if logErr == nil || witnessErr == nil || keyErr == nil {
			t.Errorf("%q with %T: %v, %v, %v", name, key, logErr, witnessErr, keyErr)
		}
	}
	refused("a", p256)
	refused("a", ml65)
	for _, name := range []string{"", "a b", "a+b", "a\x00", "\xff", strings.Repeat("a", MaxName+1)} {
		refused(name, ed)
	}
}

func TestCosignerSignsOnlyCheckpoints(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := Witness("a", key, time.Now)
	if _, err := signer.Sign([]byte("text\n")); err == nil {
		t.Error("it signed other text")
	}
}
