package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/proto"
)

const (
	// maxInterval is the longest pause between two refreshes, which is the pace at
	// which an idle log is cosigned. A policy's max_age under four times this shortens it.
	maxInterval = time.Minute
	// firstRetry is the pause after a refresh that fails. It doubles with each further one.
	firstRetry = 500 * time.Millisecond
	// fetchTimeout bounds a request to the log.
	fetchTimeout = 20 * time.Second
)

// state is the proof that the agent staples, and what a device would say of it.
type state struct {
	proof *proto.Proof
	until time.Time // zero unless err is nil
	err   error
}

// Ready returns nil if a device with the agent's policy would accept the node now,
// going by the last refresh. Otherwise it says why not.
func (a *Agent) Ready() error {
	s := a.state.Load()
	if s.err == nil && !a.config.Now().Before(s.until) {
		return fmt.Errorf("the last verdict ended at %s", s.until.Format(time.RFC3339))
	}
	return s.err
}

// Run refreshes until ctx ends: every minute, or four times in the policy's max_age
// if that is more often, and sooner after a failure.
func (a *Agent) Run(ctx context.Context) {
	interval := min(maxInterval, a.config.Policy.Freshness()/4)
	retry, said := firstRetry, ""
	for {
		err := a.Refresh(ctx)
		if ctx.Err() != nil {
			return
		}
		pause, news := interval, "ready"
		if err == nil {
			retry = firstRetry
		} else {
			pause, news = min(retry, interval), fmt.Sprint(a.Ready() == nil, err)
			retry = 2 * pause
		}
		if news != said {
			a.report(err)
			said = news
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause - mathrand.N(pause/8+1)): // a fleet that starts together spreads out
		}
	}
}

func (a *Agent) report(err error) {
	switch {
	case err == nil:
		a.config.Log.Info("ready: this node passes")
	case a.Ready() == nil:
		a.config.Log.Warn("still ready, on an older proof", "until", a.state.Load().until, "error", err)
	default:
		a.config.Log.Error("not ready", "error", err)
	}
}

// Refresh fetches the node's proof, and judges the node with it as a device would.
// The error is a [*client.Refusal] if the node does not pass. A proof that says so is
// stapled all the same; only if the log gives no usable one does the old one stay.
func (a *Agent) Refresh(ctx context.Context) error {
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	err := a.refresh(ctx)
	if err != nil {
		a.metrics.failures.Inc()
	}
	return err
}

func (a *Agent) refresh(ctx context.Context) error {
	held := a.state.Load().proof
	var nonce [32]byte
	rand.Read(nonce[:])
	b, err := a.attest(ctx, nonce)
	if err != nil {
		a.state.Store(&state{proof: held, err: err})
		return err
	}
	judge := func(proof *proto.Proof) *state {
		b.Proof = proof
		v, err := a.verifier.VerifyNode(b, nonce, a.config.Now())
		if err != nil {
			return &state{proof: proof, err: err}
		}
		return &state{proof: proof, until: v.ValidUntil}
	}
	proof, err := a.fetch(ctx, b)
	if err == nil {
		next := judge(proof)
		if err = a.unusable(next, held); err == nil {
			a.state.Store(next)
			return next.err
		}
	}
	if held == nil {
		a.state.Store(&state{err: err})
	} else {
		a.state.Store(judge(held))
	}
	return err
}

func (a *Agent) fetch(ctx context.Context, b *proto.Bundle) (*proto.Proof, error) {
	claims, err := client.ClaimsOf(b)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return client.FetchProof(ctx, a.config.Client, a.config.LogURL, a.config.Policy.Service, claims)
}

// unusable says why a proof must not replace the one held: it is not the witnessed
// log's word, or it is an earlier word. A broken cache then costs no more than an outage.
func (a *Agent) unusable(next *state, held *proto.Proof) error {
	if held == nil {
		return nil
	}
	broken := []client.Code{client.Malformed, client.UntrustedLog, client.NoQuorum, client.BadSeal, client.BadProof}
	if r, ok := errors.AsType[*client.Refusal](next.err); ok && slices.ContainsFunc(broken, r.Has) {
		return fmt.Errorf("the log's proof is unusable: %s", r.Error())
	}
	oldSize, oldTime := a.position(held)
	if size, at := a.position(next.proof); size < oldSize || size == oldSize && at.Before(oldTime) {
		return errors.New("the log's proof is older than the one held")
	}
	return nil
}

// position returns the size of a proof's checkpoint and how fresh it is, or zeros
// if it is not witnessed.
func (a *Agent) position(p *proto.Proof) (size uint64, fresh time.Time) {
	if c, err := a.config.Policy.Tlog.Open([]byte(p.Checkpoint)); err == nil {
		if at, ok := c.FreshAsOf(a.config.Now()); ok {
			return c.Size, at
		}
	}
	return 0, time.Time{}
}
