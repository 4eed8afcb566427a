package agent

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/muster-log/muster/node/internal/problem"
)

const (
	// upstreamDialTimeout bounds a connection to the workload.
	upstreamDialTimeout = 10 * time.Second
	// maxIdleUpstream is how many unused connections to the workload stay open.
	maxIdleUpstream = 256
)

// Proxy returns a workload for [Agent.Serve] that passes each request to a server,
// which must be inside the same guest. Bodies stream both ways, with each write
// flushed. The server is not told who is asking: Forwarded and X-Forwarded-* headers
// are dropped and none is added. No proxy of the environment is used.
func (a *Agent) Proxy(upstream *url.URL) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: upstreamDialTimeout}).DialContext,
			TLSHandshakeTimeout: upstreamDialTimeout,
			MaxIdleConnsPerHost: maxIdleUpstream,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // its messages can quote a request
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			if r.Context().Err() == nil {
				a.metrics.upstream.Inc()
			}
			problem.Write(w, http.StatusBadGateway, "the workload did not answer")
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Without this, HTTP/1.1 would drop the rest of a request once its answer begins.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
}
