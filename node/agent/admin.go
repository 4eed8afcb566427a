package agent

import (
	"fmt"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster-log/muster/node/internal/problem"
)

// Admin returns what the node's operator may see, for a plain listener of its own:
// /healthz, /readyz and /metrics.
func (a *Agent) Admin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.Ready(); err != nil {
			problem.Write(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{}))
	return mux
}

// metrics are counts alone, with no label that a request could choose.
type metrics struct {
	registry                                *prometheus.Registry
	attestations                            *prometheus.CounterVec
	requests, upstream, failures, httpError prometheus.Counter
}

func newMetrics(a *Agent) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	with := promauto.With(prometheus.WrapRegistererWithPrefix("muster_agent_", m.registry))
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m.attestations = with.NewCounterVec(prometheus.CounterOpts{Name: "attestations_total", Help: "Requests for a bundle, by HTTP status."}, []string{"code"})
	m.requests = counter("requests_total", "Requests given to the workload.")
	m.upstream = counter("upstream_errors_total", "Requests that the workload did not answer.")
	m.failures = counter("refresh_failures_total", "Refreshes that got no proof, or a refusal.")
	m.httpError = counter("connection_errors_total", "Failed handshakes, and other errors of the HTTP server.")
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "ready", Help: "1 if a device would accept this node."}, func() float64 {
		if a.Ready() != nil {
			return 0
		}
		return 1
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "verdict_seconds_left", Help: "For how long the node passes without a new proof."}, func() float64 {
		return max(0, a.state.Load().until.Sub(a.config.Now()).Seconds())
	})
	return m
}

// errorLog counts net/http's messages and drops them, since they name clients.
func (m *metrics) errorLog() *log.Logger { return log.New(counting{m.httpError}, "", 0) }

type counting struct{ prometheus.Counter }

func (c counting) Write(p []byte) (int, error) {
	c.Inc()
	return len(p), nil
}
