package mustertest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/mustertest"
	"github.com/muster-log/muster/node/sim"
	"github.com/muster-log/muster/proto"
)

var nonce = [32]byte{1}

// expect checks that a bundle is refused with one code alone or, given none, accepted.
func expect(t *testing.T, log *mustertest.Log, b *proto.Bundle, want client.Code) {
	t.Helper()
	_, err := log.Verifier().VerifyNode(b, nonce, log.Now())
	refusal, refused := errors.AsType[*client.Refusal](err)
	if refused != (want != "") {
		t.Fatalf("got %v, want %q", err, want)
	}
	for i := 0; refused && i < len(refusal.Reasons); i++ {
		if refusal.Reasons[i].Code != want {
			t.Errorf("got %v, want only %s", err, want)
		}
	}
}

func TestGoodNodesPass(t *testing.T) {
	log := mustertest.NewLog(t)
	for _, shape := range []sim.Shape{{}, {TDX: true}, {GPUs: 8, Switches: 4}} {
		expect(t, log, log.GoodNode(shape).Bundle(nonce), "")
	}
}

func TestEachBadNodeFailsForItsReasonAlone(t *testing.T) {
	log := mustertest.NewLog(t)
	for _, code := range []client.Code{
		client.BadEvidence, client.NoCollateral, client.Unbound, client.Debug, client.NotLogged, client.Revoked, client.Expired,
		client.WrongConfig, client.NotReproduced, client.TCBTooLow, client.RimNotLogged, client.RimMismatch, client.NotAdmitted, client.GPUMissing,
	} {
		expect(t, log, log.BadNode(code).Bundle(nonce), code)
	}
}

func TestARevokedNodeCannotLiveOnItsOldProof(t *testing.T) {
	log := mustertest.NewLog(t)
	node := log.GoodNode(sim.Shape{})
	old := node.Bundle(nonce)
	log.Revoke(node.Launch())
	expect(t, log, node.Bundle(nonce), client.Revoked)
	expect(t, log, old, "")
	log.Advance(client.DefaultMaxAge + time.Second)
	expect(t, log, old, client.Stale)
	expect(t, log, node.Bundle(nonce), client.Revoked)
}

func TestRenewingAndSwappingResetNoOtherAge(t *testing.T) {
	const day = 24 * time.Hour
	log := mustertest.NewLog(t, func(p *client.Policy) { p.MinReleaseAge, p.MinMachineAge = day, day })
	node := log.GoodNode(sim.Shape{GPUs: 2})
	expect(t, log, node.Bundle(nonce), client.TooNew)
	log.Advance(day)
	expect(t, log, node.Bundle(nonce), "")

	node.Approve()
	node.NVIDIA[1] = log.NewNode(sim.Shape{GPUs: 1}).NVIDIA[0]
	node.Admit()
	expect(t, log, node.Bundle(nonce), client.TooNew)
	node.NVIDIA = node.NVIDIA[:1]
	expect(t, log, node.Bundle(nonce), "")
}
