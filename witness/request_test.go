package witness

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

// Whatever parses has one spelling, and the handler blames nothing on itself.
func FuzzRequest(f *testing.F) {
	w := setup(f)
	w.post(200, w.log.request(0, 5))
	f.Add(w.log.request(0, 0))
	f.Add(w.log.request(5, 5))
	f.Add(w.log.request(3, 100))
	f.Add(newHistory(origin, 1, "fork").request(5, 9))
	f.Fuzz(func(t *testing.T, text string) {
		if req, err := parseRequest([]byte(text)); err == nil && body(req.old, req.proof, string(req.signed)) != text {
			t.Errorf("%q is not canonical", text)
		}
		if rec := w.do(http.MethodPost, "/add-checkpoint", text); rec.Code >= 500 {
			t.Errorf("%q: status %d", text, rec.Code)
		}
	})
}

func TestBrokenUploadIsRefused(t *testing.T) {
	f, rec := setup(t), httptest.NewRecorder()
	cut := iotest.TimeoutReader(strings.NewReader(f.log.request(0, 0)))
	f.ServeHTTP(rec, httptest.NewRequest(http.MethodPost, "/add-checkpoint", cut))
	f.want(400, rec)
}

func BenchmarkAddCheckpoint(b *testing.B) {
	for name, step := range map[string]uint64{"same tree": 0, "larger tree": 1} {
		b.Run(name, func(b *testing.B) {
			f, size := setup(b), uint64(0)
			for b.Loop() {
				b.StopTimer()
				f.log.tree.AppendData(nil)
				request := f.log.request(size, size+step)
				size += step
				b.StartTimer()
				f.post(200, request)
			}
		})
	}
}
