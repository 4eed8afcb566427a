package server

import (
	"context"
	"fmt"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/log/internal/sequencer"
	"github.com/muster-log/muster/log/storage"
)

// Refilled says what [Refill] did.
type Refilled struct {
	// Size is the size of the mirror's checkpoint, and Added how many of those
	// leaves the store lacked.
	Size, Added uint64
	// Missing lists the attachments that neither the store nor the mirror has.
	// The log works without them, but an audit will report them.
	Missing []string
}

// Refill copies into a store what it lacks of a mirror: leaves, attachments,
// witnessed checkpoints and lastly the checkpoint. It verifies all of them, needs
// no key, and can be run again after a failure. Refilling an empty store moves a
// log. No writer should be running on the store.
func Refill(ctx context.Context, store storage.Store, mirror storage.Source, policy *client.Policy) (*Refilled, error) {
	if err := policy.Validate(); err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	done, err := sequencer.Refill(ctx, store, mirror, policy.Tlog)
	return (*Refilled)(done), err
}
