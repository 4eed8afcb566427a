//go:build unix

package server_test

import (
	"testing"
)

func TestReleaseIsAcceptedUntilRevoked(t *testing.T) {
	n := chartered(t)
	n.wantVerdict("v1", "not-logged")
	release := n.release("v1")
	first := n.add(n.build("a", "v1"), release)
	n.wantVerdict("v1", "not-reproduced")
	n.add(n.build("b", "v1"))
	n.wantVerdict("v1", "accepted")
	n.stop()
	n = n.open()
	n.wantVerdict("v1", "accepted")
	n.add(n.revoke("publisher", digest("v1")))
	n.wantVerdict("v1", "revoked")

	if again := n.add(release); !again.Known || first.Known || again.GetIndex() != first.GetIndex() || again.Receipt != first.Receipt {
		t.Errorf("the release again gave %v, and at first %v", again, first)
	}
	n.wantProblem(n.post(n.release("v1")), "409 barred")
	n.wantVerdict("v1", "revoked")
	if got := n.list("q=v1"); len(got) != 1 || got[0] != first.GetIndex() {
		t.Errorf("a search for the name found %v", got)
	}
}
