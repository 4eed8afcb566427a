package interop

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tool returns a command that ends with the test.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	dir := os.Getenv("MUSTER_TOOLS")
	if dir == "" {
		t.Skipf("needs %s: run scripts/install-tools.sh DIR and set MUSTER_TOOLS=DIR", name)
	}
	return exec.CommandContext(t.Context(), filepath.Join(dir, "bin", name), args...)
}

// serve starts a server and waits until it listens at addr.
func serve(t *testing.T, cmd *exec.Cmd, addr string) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, &output)
		}
	})
	eventually(t, cmd.Path+" to listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fetch(t *testing.T, method, url, body string) []byte {
	t.Helper()
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data := must(io.ReadAll(resp.Body))
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s: %s", method, url, resp.Status, data)
	}
	return data
}
