// Package agent stands in front of a workload on a confidential node. It ends TLS
// under a key that exists only in its memory, and answers a nonce with a bundle that
// binds that key, so that a [client.Transport] can tell who it is talking to.
//
// It logs nothing about any request: no path, header, body or client address.
package agent

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/node"
	"github.com/muster-log/muster/node/internal/problem"
	"github.com/muster-log/muster/proto"
)

// DefaultRate is how many attestations a second an agent makes for its callers.
const DefaultRate = 20

const (
	// maxPending is how many attestations may wait for the hardware at once.
	maxPending = 32
	// attestTimeout bounds the hardware's answer to one nonce.
	attestTimeout = 30 * time.Second
	// headerTimeout bounds a TLS handshake, and a request's header. Bodies have no
	// limit of time or size: those are the workload's to set.
	headerTimeout = 10 * time.Second
	// idleTimeout is how long an unused connection stays open.
	idleTimeout = 2 * time.Minute
	// maxHeaderBytes is the largest header of a request.
	maxHeaderBytes = 256 << 10
	// drainTimeout is how long requests under way may take once the agent is told to stop.
	drainTimeout = 30 * time.Second
)

// Config is what an agent needs.
type Config struct {
	// Hardware makes the reports. It is required.
	Hardware node.Hardware
	// Policy is the one that the devices hold. It is required: it names the service,
	// sets the pace at which the proof is renewed, and decides readiness.
	Policy *client.Policy
	// LogURL is where proofs come from. Empty means the policy's log.
	LogURL string
	// Rate bounds the attestations a second, with bursts of two seconds' worth. Zero
	// means [DefaultRate].
	Rate float64
	// Client asks the log. Nil means [http.DefaultClient].
	Client *http.Client
	// Now tells the time by which the agent judges itself. Nil means [time.Now].
	Now func() time.Time
	// Log is told of the agent's own state. Nil discards.
	Log *slog.Logger
}

// An Agent is one TLS key and the proof that goes with its node. It is safe for
// concurrent use.
type Agent struct {
	config      Config
	verifier    *client.Verifier
	certificate tls.Certificate
	limiter     *rate.Limiter
	pending     chan struct{}
	metrics     *metrics

	refreshing sync.Mutex
	state      atomic.Pointer[state]
}

// New makes an agent with a new key. It has no proof until [Agent.Refresh] or
// [Agent.Run] gets one.
func New(c Config) (*Agent, error) {
	if c.Hardware == nil || c.Policy == nil {
		return nil, errors.New("an agent needs hardware and a policy")
	}
	verifier, err := client.NewVerifier(c.Policy)
	if err != nil {
		return nil, err
	}
	if c.LogURL = cmp.Or(c.LogURL, c.Policy.LogURL()); c.LogURL == "" {
		return nil, errors.New("an agent needs the log's URL, and the policy gives none")
	}
	if c.Rate = cmp.Or(c.Rate, DefaultRate); !(c.Rate > 0) {
		return nil, fmt.Errorf("rate of %v attestations a second: want more than zero", c.Rate)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	a := &Agent{
		config: c, verifier: verifier, pending: make(chan struct{}, maxPending),
		limiter: rate.NewLimiter(rate.Limit(c.Rate), int(math.Ceil(min(2*c.Rate, math.MaxInt32)))),
	}
	a.state.Store(&state{err: errors.New("no proof yet")})
	a.metrics = newMetrics(a)
	if a.certificate, err = newCertificate(); err != nil {
		return nil, fmt.Errorf("make the TLS key: %w", err)
	}
	return a, nil
}

// newCertificate wraps a new key in a certificate that claims nothing.
func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "muster agent"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Serve speaks TLS 1.3 on l, with HTTP/2 or HTTP/1.1. It answers [client.BundlePath]
// itself, and gives every other request to the workload. When ctx ends it closes l,
// lets the requests under way finish for up to 30 seconds, and returns nil.
func (a *Agent) Serve(ctx context.Context, l net.Listener, workload http.Handler) error {
	s := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == client.BundlePath {
				a.metrics.attestations.WithLabelValues(strconv.Itoa(a.answer(w, r))).Inc()
				return
			}
			a.metrics.requests.Inc()
			workload.ServeHTTP(w, r)
		}),
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{a.certificate},
			SessionTicketsDisabled: true, // a ticket would link one visit of a device to the next
		},
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          a.metrics.errorLog(),
	}
	served := make(chan error, 1)
	go func() { served <- s.ServeTLS(l, "", "") }()
	defer s.Close()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if s.Shutdown(drain) != nil {
		a.config.Log.Warn("stopping with requests still under way")
	}
	<-served
	return nil
}

// answer serves a bundle, and returns the status for the metrics. A caller chooses
// the nonce and nothing else: a report on a key of its choice would let it pose as this node.
func (a *Agent) answer(w http.ResponseWriter, r *http.Request) (status int) {
	w.Header().Set("Cache-Control", "no-store")
	nonce, err := hex.DecodeString(r.URL.Query().Get("nonce"))
	proof := a.state.Load().proof
	switch {
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		return problem.Write(w, http.StatusMethodNotAllowed, "use GET")
	case err != nil || len(nonce) != 32:
		return problem.Write(w, http.StatusBadRequest, "nonce: want 64 hex digits")
	case proof == nil:
		return problem.Write(w, http.StatusServiceUnavailable, "this node has no proof yet")
	case !a.admit():
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(min(1/a.config.Rate, 3600)))))
		return problem.Write(w, http.StatusTooManyRequests, "too many attestations")
	}
	b, err := a.attest(r.Context(), [32]byte(nonce))
	<-a.pending
	if err != nil {
		if r.Context().Err() == nil {
			a.config.Log.Error("the hardware made no report", "error", err)
		}
		return problem.Write(w, http.StatusServiceUnavailable, "the hardware made no report")
	}
	b.Proof = proof
	// A caller that does not read must not hold a bundle in memory for ever.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(attestTimeout))
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(proto.Marshal(b))
	return http.StatusOK
}

// admit takes a place among the pending attestations, if the rate allows another.
func (a *Agent) admit() bool {
	if !a.limiter.Allow() {
		return false
	}
	select {
	case a.pending <- struct{}{}:
		return true
	default:
		return false
	}
}

func (a *Agent) attest(ctx context.Context, nonce [32]byte) (*proto.Bundle, error) {
	ctx, cancel := context.WithTimeout(ctx, attestTimeout)
	defer cancel()
	return node.Attest(ctx, a.config.Hardware, nonce, a.certificate.Leaf.RawSubjectPublicKeyInfo)
}
