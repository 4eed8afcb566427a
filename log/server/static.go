package server

import (
	"net/http"
	"strings"

	"github.com/transparency-dev/tessera/api/layout"

	"github.com/muster-log/muster/log/internal/index"
	"github.com/muster-log/muster/log/internal/tiles"
	"github.com/muster-log/muster/proto"
)

// The public files come from the view, not from the store's folder. So a replica
// serves them too, and no path can reach a private or an unwitnessed file.

const (
	plainText   = "text/plain; charset=utf-8"
	octetStream = "application/octet-stream"
)

func (s *Server) checkpoint(w http.ResponseWriter, _ *http.Request, view *index.View) *proto.Problem {
	return send(w, plainText, noCache, view.Checkpoint())
}

func (s *Server) tile(w http.ResponseWriter, r *http.Request, view *index.View) *proto.Problem {
	first, rest, _ := strings.Cut(r.PathValue("path"), "/")
	level, _ := layout.ParseTileLevel(first)
	number, width, _ := layout.ParseTileIndexPartial(rest)
	var data []byte
	var err error
	// Only what was parsed, and in its one spelling, encodes to the same path.
	switch r.URL.Path[1:] {
	case layout.EntriesPath(number, width):
		data, err = view.Bundle(number, width)
	case layout.TilePath(level, number, width):
		data, err = view.Tile(level, number, width)
	default:
		return notFound(r)
	}
	if err != nil {
		return s.failure(r, err)
	}
	return send(w, octetStream, immutable, data)
}

func (s *Server) witnessed(w http.ResponseWriter, r *http.Request, view *index.View) *proto.Problem {
	size, _, _ := layout.ParseTileIndexPartial(r.PathValue("path"))
	if r.URL.Path[1:] != tiles.WitnessedPath(size) {
		return notFound(r)
	}
	signed, err := view.Witnessed(size)
	if err != nil {
		return s.failure(r, err)
	}
	return send(w, plainText, immutable, signed)
}

// blob serves what a signer sent, so no browser may take it for a page.
func (s *Server) blob(w http.ResponseWriter, r *http.Request) *proto.Problem {
	digest := r.PathValue("digest")
	if len(digest) != 64 || strings.Trim(digest, "0123456789abcdef") != "" {
		return notFound(r)
	}
	data, err := tiles.ReadBlob(r.Context(), s.source, digest)
	if err != nil {
		return s.failure(r, err)
	}
	w.Header().Set("Content-Disposition", `attachment; filename="`+digest+`"`)
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	return send(w, octetStream, immutable, data)
}
