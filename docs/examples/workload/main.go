// Command workload is a server that is its own agent, and that runs only while a
// gate leases it the key to its weights. It needs an SEV-SNP or TDX guest.
//
//	workload policy.yaml https://gate.example gate.pub
package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/node/agent"
	"github.com/muster-log/muster/node/collect"
	"github.com/muster-log/muster/node/gate"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: workload POLICY GATE-URL GATE-KEY")
	}
	policy := must(client.ParsePolicy(must(os.ReadFile(os.Args[1]))))
	block, _ := pem.Decode(must(os.ReadFile(os.Args[3])))
	if block == nil {
		log.Fatalf("%s: want a PEM public key", os.Args[3])
	}
	log.Fatal(serve(policy, os.Args[2], must(x509.ParsePKIXPublicKey(block.Bytes))))
}

func serve(policy *client.Policy, gateURL string, gateKey crypto.PublicKey) error {
	var weightsKey atomic.Pointer[[]byte]
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "has its key:", weightsKey.Load() != nil)
	})
	listener := must(net.Listen("tcp", ":8443"))

	group, ctx := errgroup.WithContext(context.Background())
	hardware := must(collect.New(collect.Config{NVAttest: "nvattest"}))
	go hardware.Run(ctx)

	a := must(agent.New(agent.Config{Hardware: hardware, Policy: policy}))
	go a.Run(ctx)
	group.Go(func() error { return a.Serve(ctx, listener, handler) })

	f := gate.Fetcher{URL: gateURL, Key: gateKey, Hardware: hardware, LogURL: policy.LogURL(), Service: policy.Service}
	group.Go(func() error {
		defer weightsKey.Store(nil) // Keep returns when the secret must go
		return f.Keep(ctx, "weights", func(lease *gate.Lease) error {
			weightsKey.Store(&lease.Secret)
			return nil
		})
	})
	return group.Wait()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
