//go:build linux

package main

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-log/muster/internal/keys"
	"github.com/muster-log/muster/internal/logapi"
	"github.com/muster-log/muster/internal/notekey"
	"github.com/muster-log/muster/proto"
)

const (
	origin  = "bench.example"
	service = "bench"
)

// A log is "muster serve" with three witnesses, each a process with its own database.
// Nothing is changed from the defaults but the rate of a key.
type log struct {
	writer
	dir       string
	keys      map[string]crypto.Signer
	server    *process
	witnesses []*process
	serial    atomic.Int64
}

func newLog(name string) *log {
	l := &log{dir: folder(name), keys: map[string]crypto.Signer{}}
	address, _ := freeAddress()
	l.writer = writer{"Muster", address, func(n int) [][]byte {
		return parallel(n, func(int) []byte { return request("/v1/statements", l.build().Leaf()) })
	}}
	for _, name := range []string{"root", "publisher", "builder-a", "builder-b", "fleet", "a", "b", "c"} {
		l.keys[name] = must(keys.Generate(keys.Ed25519))
		check(keys.Save(filepath.Join(l.dir, name+".key"), l.keys[name], nil))
	}
	args := []string{"init", "--dir=.", "--origin=" + origin, "--service=" + service, "--listen=" + address, "--root=root.pub"}
	addresses := map[string]string{}
	for _, w := range []string{"a", "b", "c"} {
		addresses[w], _ = freeAddress()
		args = append(args, "--witness="+must(notekey.WitnessVerifierKey(w, l.keys[w].Public()))+"@http://"+addresses[w])
	}
	output(l.dir, *muster, args...)
	config := filepath.Join(l.dir, "muster.yaml")
	check(os.WriteFile(config, append(must(os.ReadFile(config)), "limits: {burst: 100000000}\n"...), 0o644))
	for w, address := range addresses {
		l.witnesses = append(l.witnesses, start(l.dir, *muster, "witness", "serve", "--policy=policy.yaml", "--name="+w, "--key="+w+".key", "--db="+w+".db", "--listen="+address).await(address, "/healthz"))
	}
	l.start()
	output(l.dir, *muster, "charter", "charter.yaml", "--policy=policy.yaml", "--key=root.key")
	return l
}

// start returns how long the server took to be ready.
func (l *log) start() time.Duration {
	began := time.Now()
	l.server = start(l.dir, *muster, "serve", "--config=muster.yaml").await(l.address, "/readyz")
	return time.Since(began)
}

func (l *log) close() {
	l.server.stop()
	for _, w := range l.witnesses {
		w.stop()
	}
	check(os.RemoveAll(l.dir))
}

func now() *timestamppb.Timestamp { return timestamppb.New(time.Now().Truncate(time.Millisecond)) }

func hash(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts...))) }

func launch(i int64) string { return fmt.Sprintf("snp:%x", sha512.Sum384(fmt.Append(nil, i))) }

func buildOf(i int64) *proto.Build {
	return &proto.Build{
		Origin: origin, Service: service, Issued: now(), Launches: []*proto.Launch{{Digest: launch(i)}},
		Source:    &proto.Source{Uri: "https://git.example/image", Commit: hash(i)[:40]},
		Artifacts: []*proto.Artifact{{Name: "image", Digest: "sha256:" + hash("image", i)}},
	}
}

// build returns a new statement of about 1,200 bytes.
func (l *log) build() *proto.Statement {
	return must(proto.Sign(buildOf(l.serial.Add(1)), l.keys["builder-a"]))
}

// batches returns the statements a second when they come 500 to a request.
func (l *log) batches() (best float64) {
	const size = 500
	for _, connections := range []int{4, 16} {
		requests := parallel(160, func(int) []byte {
			s := new(proto.Submission)
			for range size {
				s.Statements = append(s.Statements, l.build().Envelope)
			}
			return request("/v1/statements", proto.Marshal(s))
		})
		before := l.size()
		rate := size * must(drive(l.address, requests, connections, time.Minute)).rate
		if l.size()-before < uint64(size*len(requests)) { // a batch answers 200 even for what it refuses
			panic("the log refused some of a batch")
		}
		note("Muster, batches over %d connections: %.0f a second", connections, rate)
		best = max(best, rate)
	}
	return best
}

func (l *log) size() uint64 { return must(l.api().Status(context.Background())).Size }

// signatureRate returns how many statements' signatures all processors check in a second.
func signatureRate() float64 {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	message := proto.Marshal(buildOf(0))
	signature, began := ed25519.Sign(private, message), time.Now()
	n := len(parallel(100000, func(int) bool { return ed25519.Verify(public, message, signature) }))
	return float64(n) / time.Since(began).Seconds()
}

func (l *log) api() logapi.Client { return logapi.Client{URL: "http://" + l.address} }
