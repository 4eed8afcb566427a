package sequencer

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster-log/muster/proto"
)

func jobOf(signer string, kind proto.Kind, size int) *job {
	return &job{items: slices.Repeat([]*item{{statement: &proto.Statement{Signer: signer, Kind: kind}}}, size)}
}

func TestFloodDoesNotHoldBackARevocation(t *testing.T) {
	q := newQueue(10 * MaxGroup)
	for range 40 {
		if err := q.put(jobOf("flood", proto.KindBuild, 1000)); err != nil {
			t.Fatal(err)
		}
	}
	if err := q.put(jobOf("flood", proto.KindBuild, 1000)); !errors.Is(err, errQueueFull) {
		t.Errorf("past the limit: %v", err)
	}
	own, other := jobOf("flood", proto.KindRevocation, 1), jobOf("other", proto.KindRevocation, 1)
	if err := errors.Join(q.put(own), q.put(other)); err != nil {
		t.Fatal(err)
	}
	if group := q.take(); len(group) != 6 || !slices.Contains(group, own) || !slices.Contains(group, other) {
		t.Errorf("the next group of %d jobs lacks a revocation", len(group))
	}
	if rest := q.drain(true); len(rest) != 36 || !errors.Is(q.put(other), errClosed) {
		t.Errorf("%d jobs were left, or the closed queue took another", len(rest))
	}
}
