//go:build linux && !race

package main

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

type repeated string

func (r repeated) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(r), len(p)/len(r))), nil
}

func TestInputPastEachLimitIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	c.server.command = "ulimit -d 524288; GOMEMLIMIT=300MiB " + c.server.command
	c.start()
	const mib = 1 << 20
	body := func(head string, fill repeated, size int64, tail string) func() io.Reader {
		return func() io.Reader {
			return bufio.NewReader(io.MultiReader(strings.NewReader(head), io.LimitReader(fill, size), strings.NewReader(tail)))
		}
	}
	var wg sync.WaitGroup
	for name, body := range map[string]func() io.Reader{
		"a body without end":   body(`{"attachments":["`, "A", 1<<40, ""),
		"deep nesting":         body(`{"other":`, "[", 30*mib, ""),
		"a huge batch":         body(`{"statements":[`, "{}, ", 30*mib, "{}]}"),
		"many signatures":      body(`{"payload":"e30=","signatures":[`, "{}, ", 30*mib, "{}]}"),
		"a huge payload":       body(`{"payloadType":"application/vnd.in-toto+json","payload":"`, "A", 30*mib, `"}`),
		"unsigned attachments": body(`{"statements":[{}],"attachments":["`, "A", 30*mib, `"]}`),
	} {
		for range 4 {
			wg.Go(func() {
				// The server may hang up before a client that is still sending reads its answer.
				if resp, err := http.Post(c.server.url+"/v1/statements", "application/json", body()); err == nil {
					resp.Body.Close()
					if resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusInternalServerError {
						t.Errorf("%s: status %d", name, resp.StatusCode)
					}
				}
			})
		}
	}
	wg.Wait()
	resp, err := http.Get(c.server.url + "/v1/proof?service=prod" + strings.Repeat("&subject=entry:0", 10000))
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a huge query got %v, %v", resp, err)
	}
	c.muster("revoke hw:" + strings.Repeat("0", 64) + " --key fleet.key --reason alive --yes")
}
