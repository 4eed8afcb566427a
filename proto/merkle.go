package proto

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// LeafHash returns the RFC 6962 hash of a leaf.
func LeafHash(leaf []byte) (sum [sha256.Size]byte) {
	h := sha256.New()
	h.Write([]byte{rfc6962.RFC6962LeafHashPrefix})
	h.Write(leaf)
	return hash(h.Sum(sum[:0]))
}

func nodeHash(left, right []byte) hash {
	var b [1 + 2*sha256.Size]byte
	b[0] = rfc6962.RFC6962NodeHashPrefix
	copy(b[1:], left)
	copy(b[1+sha256.Size:], right)
	return sha256.Sum256(b[:])
}

// A pathHasher is the library's hasher without its allocations. Each result
// overwrites the last, which is all that climbing a path needs.
type pathHasher struct {
	*rfc6962.Hasher
	last hash
}

func (h *pathHasher) HashChildren(left, right []byte) []byte {
	h.last = nodeHash(left, right)
	return h.last[:]
}

// Included reports whether path leads from leaf, at index, to the root of a tree of that size.
func Included(leaf []byte, index, size uint64, path [][]byte, root []byte) bool {
	if slices.ContainsFunc(path, func(h []byte) bool { return len(h) != sha256.Size }) {
		return false
	}
	h := &pathHasher{rfc6962.DefaultHasher, LeafHash(leaf)}
	return proof.VerifyInclusion(h, index, size, h.last[:], path, root) == nil
}

// Covers reports whether the seal names the right prefix, given its inclusion
// path as the last leaf of a tree of that size. Such a path is exactly the
// subtree roots of all the leaves before it, so folding it gives their root.
func (s *Seal) Covers(size uint64, path [][]byte) bool {
	if s.Size+1 != size || len(path) == 0 {
		return false
	}
	root, h := path[0], new(pathHasher)
	for _, left := range path[1:] {
		root = h.HashChildren(left, root)
	}
	return bytes.Equal(root, s.Root)
}
