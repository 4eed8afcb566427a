package proto

import (
	"crypto/sha256"
	"slices"
)

// ChunkBits is how many status bits one leaf of the status tree holds.
const ChunkBits = 256

type hash = [sha256.Size]byte

// ChunkBit returns the status bit of the entry at index, from the 32-byte chunk that holds it.
func ChunkBit(chunk []byte, index uint64) bool { return chunk[index%ChunkBits/8]>>(index%8)&1 == 1 }

// A StatusTree holds one bit for each entry of a log, and the RFC 6962 tree over
// those bits in zero-padded chunks. The zero value is empty.
//
// Root and Path rehash what changed since the last call, so a tree is safe for
// concurrent use only while nothing has: a fresh [StatusTree.Clone], for example.
type StatusTree struct {
	size   uint64
	chunks []hash
	levels [][]hash // leaf hashes first; a node without a sibling moves up unchanged
	dirty  []int    // chunks whose paths are out of date
}

// Size returns the number of bits.
func (t *StatusTree) Size() uint64 { return t.size }

// Bit reports whether the entry at index is in force.
func (t *StatusTree) Bit(index uint64) bool {
	return index < t.size && ChunkBit(t.chunks[index/ChunkBits][:], index)
}

// Append adds the bit of the next entry.
func (t *StatusTree) Append(inForce bool) {
	if t.size%ChunkBits == 0 {
		t.chunks = append(t.chunks, hash{})
		t.touch(t.size)
	}
	if inForce {
		t.flip(t.size)
	}
	t.size++
}

// End clears the bit of the entry at index. Nothing sets a bit again.
func (t *StatusTree) End(index uint64) {
	if t.Bit(index) {
		t.flip(index)
	}
}

func (t *StatusTree) flip(index uint64) {
	t.chunks[index/ChunkBits][index%ChunkBits/8] ^= 1 << (index % 8)
	t.touch(index)
}

func (t *StatusTree) touch(index uint64) {
	if chunk := int(index / ChunkBits); len(t.dirty) == 0 || t.dirty[len(t.dirty)-1] != chunk {
		t.dirty = append(t.dirty, chunk)
	}
}

// Root returns the status root.
func (t *StatusTree) Root() []byte {
	t.rehash()
	root := sha256.Sum256(nil)
	if t.size > 0 {
		root = t.levels[len(t.levels)-1][0]
	}
	return root[:]
}

// Path returns the chunk that holds the bit at index, which must be below the
// size, and the chunk's inclusion path.
func (t *StatusTree) Path(index uint64) (chunk []byte, path [][]byte) {
	t.rehash()
	i := int(index / ChunkBits)
	chunk = slices.Clone(t.chunks[i][:])
	hashes := make([]hash, len(t.levels))
	path = make([][]byte, 0, len(t.levels))
	for height, level := range t.levels {
		if i^1 < len(level) {
			hashes[height] = level[i^1]
			path = append(path, hashes[height][:])
		}
		i /= 2
	}
	return chunk, path
}

// Clone returns an independent copy.
func (t *StatusTree) Clone() *StatusTree {
	t.rehash()
	c := &StatusTree{size: t.size, chunks: slices.Clone(t.chunks)}
	for _, level := range t.levels {
		c.levels = append(c.levels, slices.Clone(level))
	}
	return c
}

func (t *StatusTree) rehash() {
	if len(t.dirty) == 0 {
		return
	}
	dirty := t.dirty
	t.dirty = nil
	slices.Sort(dirty)
	for height, width := 0, len(t.chunks); ; height, width = height+1, (width+1)/2 {
		if height == len(t.levels) {
			t.levels = append(t.levels, nil)
		}
		t.levels[height] = append(t.levels[height], make([]hash, width-len(t.levels[height]))...)
		dirty = slices.Compact(dirty)
		for n, i := range dirty {
			t.levels[height][i], dirty[n] = t.node(height, i), i/2
		}
		if width == 1 {
			return
		}
	}
}

func (t *StatusTree) node(height, i int) hash {
	if height == 0 {
		return LeafHash(t.chunks[i][:])
	}
	below := t.levels[height-1]
	if 2*i+1 == len(below) {
		return below[2*i]
	}
	return nodeHash(below[2*i][:], below[2*i+1][:])
}
