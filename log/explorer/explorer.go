// Package explorer serves the pages on which people browse a log.
//
// Every page is one static document whose script reads the log's public API and
// checks proofs in the browser. No text from the log passes through this
// package. The files in static are built from src by "npm run build", and are
// committed so that building the server needs no Node.
package explorer

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// contentSecurityPolicy allows only the explorer's own files and API. Trusted
// Types with no policy leave its script no way to turn text into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pages matches the lasting URLs. src/main.ts draws each.
var pages = regexp.MustCompile(`^/(|entries|fleet|verify|entry/(0|[1-9][0-9]{0,15}))$`)

// Handler serves the explorer at the root of a log's API. It answers 404 for a
// path that is neither a page nor one of its files.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentSecurityPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")

	body, contentType := find(r.URL.Path)
	switch {
	case contentType == "":
		http.NotFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
	default:
		h.Set("Content-Type", contentType)
		h.Set("Cache-Control", "no-cache")
		h.Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(body)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}
}

// find returns what is served at a path, or an empty type if nothing is.
func find(urlPath string) (body []byte, contentType string) {
	if pages.MatchString(urlPath) {
		// Links are relative, so that a proxy may put the log under a prefix.
		root := "./" + strings.Repeat("../", strings.Count(urlPath, "/")-1)
		body, _ = static.ReadFile("static/index.html") // it is embedded
		return bytes.ReplaceAll(body, []byte(`="./`), []byte(`="`+root)), "text/html; charset=utf-8"
	}
	name, ok := strings.CutPrefix(urlPath, "/assets/")
	body, err := static.ReadFile("static/" + name)
	if !ok || err != nil {
		return nil, ""
	}
	// The mime package would ask the host, which may have other ideas.
	return body, map[string]string{
		".js":  "text/javascript; charset=utf-8",
		".css": "text/css; charset=utf-8",
		".svg": "image/svg+xml",
		".txt": "text/plain; charset=utf-8",
	}[path.Ext(name)]
}
