package witness

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/transparency-dev/formats/log"
)

// maxProofLines is the protocol's limit on the hashes in a consistency proof.
const maxProofLines = 63

// A request is the body of add-checkpoint:
//
//	old <size>
//	<base64 hash>     (the consistency proof, a hash a line)
//	                  (an empty line)
//	<signed checkpoint>
type request struct {
	old    uint64
	proof  [][]byte
	signed []byte
	log.Checkpoint
}

// parseRequest accepts only the canonical form. It checks no signature.
func parseRequest(body []byte) (*request, error) {
	head, signed, ok := strings.Cut(string(body), "\n\n")
	if !ok {
		return nil, errors.New("no empty line before the checkpoint")
	}
	if n := strings.Count(head, "\n"); n > maxProofLines {
		return nil, fmt.Errorf("%d proof lines, above the limit of %d", n, maxProofLines)
	}
	lines := strings.Split(head, "\n")
	old, _ := strconv.ParseUint(strings.TrimPrefix(lines[0], "old "), 10, 64) // a bad number does not print back
	if lines[0] != fmt.Sprintf("old %d", old) {
		return nil, errors.New(`the first line is not "old <size>"`)
	}
	req := &request{old: old, signed: []byte(signed)}
	for i, line := range lines[1:] {
		hash, _ := base64.StdEncoding.DecodeString(line) // nor does bad base64
		if len(hash) != sha256.Size || base64.StdEncoding.EncodeToString(hash) != line {
			return nil, fmt.Errorf("proof line %d is not a SHA-256 hash in base64", i+1)
		}
		req.proof = append(req.proof, hash)
	}
	if _, err := req.Unmarshal(req.signed); err != nil {
		return nil, err
	}
	if len(req.Hash) != sha256.Size || !strings.HasPrefix(signed, string(req.Marshal())) {
		return nil, errors.New("the checkpoint's size or root hash is not in canonical form")
	}
	if req.Size > math.MaxInt64 {
		return nil, fmt.Errorf("tree size %d is above the limit of 2^63-1", req.Size)
	}
	return req, nil
}
