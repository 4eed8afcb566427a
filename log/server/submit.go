package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/muster-log/muster/log/internal/problem"
	"github.com/muster-log/muster/proto"
)

const (
	// smallBody is the size up to which a submission is always let in, so that
	// large ones cannot crowd out a revocation.
	smallBody = 16 << 10
	// signaturesEach bounds the work that an unsigned request can cause: it may
	// have this many signatures for each statement, beyond those of one charter.
	signaturesEach = 4
)

func (s *Server) submit(w http.ResponseWriter, r *http.Request) *proto.Problem {
	if s.cfg.Follow != "" {
		w.Header().Set("Allow", "")
		return problem.Type{Status: http.StatusMethodNotAllowed, Slug: "read-only"}.New("this server is a replica: submit to the log's writer")
	}
	if r.Method != http.MethodPost {
		return wrongMethod(w, http.MethodPost)
	}
	began := time.Now()
	body, held, p := s.readBody(w, r)
	defer s.bodies.Release(held)
	if s.allowTimeToRead(w); p != nil {
		w.Header().Set("Connection", "close") // rather than wait for the rest
		return p
	}
	submission, p := s.parse(body)
	if p != nil {
		return p
	}
	results := s.sequencer.Submit(r.Context(), submission)
	s.allowTimeToRead(w)
	s.metrics.submitted(results, time.Since(began))

	answered := func(r *proto.Result) bool { return r.Problem.GetStatus() != http.StatusServiceUnavailable }
	if len(results) == 1 && results[0].Problem != nil || !slices.ContainsFunc(results, answered) {
		return results[0].Problem
	}
	if slices.ContainsFunc(results, func(r *proto.Result) bool { return problem.Passing(r.Problem) }) {
		w.Header().Set("Retry-After", retryAfter)
	}
	size := 0
	for _, r := range results {
		size += len(r.Leaf) + len(r.Receipt) + 256
	}
	return send(w, "application/json", noStore, proto.Append(make([]byte, 0, size), &proto.Results{Results: results}))
}

// readBody also returns how much of s.bodies the caller must release.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, held int64, p *proto.Problem) {
	limit, control := s.cfg.Limits.MaxBody, http.NewResponseController(w)
	tooLarge := func() *proto.Problem {
		return problem.TooLarge("the body is over the limit of %d bytes: send smaller batches", limit)
	}
	if r.ContentLength > limit {
		return nil, 0, tooLarge()
	}
	_ = control.SetReadDeadline(time.Now().Add(s.cfg.Limits.ClientTimeout))
	in, declared := http.MaxBytesReader(w, r.Body, limit), max(r.ContentLength, 0)
	buf := bytes.NewBuffer(make([]byte, 0, min(declared, smallBody)+bytes.MinRead))
	n, err := buf.ReadFrom(io.LimitReader(in, smallBody+1))
	if err == nil && n > smallBody {
		if held = cmp.Or(declared, limit); !s.bodies.TryAcquire(held) {
			return nil, 0, problem.Unavailable("busy", "the server is handling too many large submissions")
		}
		buf.Grow(int(max(declared-n, 0)) + bytes.MinRead)
		_, err = buf.ReadFrom(in)
	}
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, held, tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, held, problem.Type{Status: http.StatusRequestTimeout, Slug: "too-slow"}.New("the body did not arrive within %s", s.cfg.Limits.ClientTimeout)
	case err != nil:
		return nil, held, problem.BadRequest("reading the body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return buf.Bytes(), held, nil
}

func (s *Server) parse(body []byte) (*proto.Submission, *proto.Problem) {
	submission, err := proto.ParseSubmission(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return nil, problem.BadRequest("%v", err)
	}
	statements, signatures := len(submission.Statements), 0
	for _, e := range submission.Statements {
		signatures += len(e.Signatures)
	}
	if limit := s.cfg.Limits.MaxBatch; max(statements, len(submission.Attachments)) > limit {
		return nil, problem.TooLarge("%d statements and %d attachments, and the limit of each is %d: send smaller batches", statements, len(submission.Attachments), limit)
	}
	if limit := proto.MaxSignatures + signaturesEach*statements; signatures > limit {
		return nil, problem.TooLarge("%d signatures, over the limit of %d for %d statements", signatures, limit, statements)
	}
	return submission, nil
}
