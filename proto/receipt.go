package proto

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/transparency-dev/formats/proof"
)

// MaxCheckpointSize is the largest checkpoint with its signatures, in bytes. It
// has room for sixteen ML-DSA-44 cosignatures.
const MaxCheckpointSize = 60 << 10

// A Receipt shows that a leaf is in the tree of a checkpoint. Its text is a C2SP
// tlog-proof:
//
//	c2sp.org/tlog-proof@v1
//	index 42
//	<one base64 hash of the inclusion path on each line>
//
//	<the checkpoint with its cosignatures>
type Receipt struct {
	Index      uint64
	Path       [][]byte
	Checkpoint []byte
}

// String returns the receipt's text. A log writes one for each statement and each
// proof, and the library's own writer would be a tenth of all that a proof costs.
func (r *Receipt) String() string {
	b := append(make([]byte, 0, 2048), "c2sp.org/tlog-proof@v1\nindex "...)
	b = append(strconv.AppendUint(b, r.Index, 10), '\n')
	for _, h := range r.Path {
		b = append(base64.StdEncoding.AppendEncode(b, h), '\n')
	}
	return string(append(append(b, '\n'), r.Checkpoint...))
}

// ParseReceipt parses what [Receipt.String] writes, and no other spelling. It
// verifies nothing.
func ParseReceipt(text string) (*Receipt, error) {
	const limit = MaxCheckpointSize + 4<<10
	if len(text) > limit {
		return nil, fmt.Errorf("receipt of %d bytes, over the limit of %d", len(text), limit)
	}
	var p proof.TLogProof
	if err := p.Unmarshal([]byte(text)); err != nil {
		return nil, fmt.Errorf("receipt: %w", err)
	}
	r := &Receipt{Index: p.Index, Checkpoint: p.Checkpoint, Path: make([][]byte, len(p.Hashes))}
	for i := range p.Hashes {
		r.Path[i] = p.Hashes[i][:]
	}
	if r.Index > MaxIndex || r.String() != text {
		return nil, errors.New("receipt is not in canonical form")
	}
	return r, nil
}
