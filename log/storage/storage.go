// Package storage keeps the public files of a log, and reads them back from a
// store, a folder or a URL. The files are:
//
//	checkpoint       the latest witnessed checkpoint
//	tile/...         hashes and leaves, as in C2SP tlog-tiles
//	blob/<sha256>    an attachment
//	witnessed/<N>    the first witnessed checkpoint of size N
//
// Tessera sequences the leaves and writes the tiles. It never holds the log's
// key: the caller signs each checkpoint and publishes it.
package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/transparency-dev/tessera/api/layout"
)

// CheckpointPath is the path of the latest witnessed checkpoint.
const CheckpointPath = layout.CheckpointPath

// ErrMoved reports that leaves did not land where the caller expected, as when
// another writer got there first.
var ErrMoved = errors.New("the log has other leaves at that index")

// A Source is a copy of a log's public files. Nothing read from it is trusted.
type Source interface {
	// Read returns a whole file, or an error that is fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)
}

// A Store is the writable original of a log. Several processes may use one at
// the same time. Whatever a method has written is durable when it returns.
type Store interface {
	Source
	// Size returns the number of leaves, published or not, once every leaf
	// sequenced so far has its tiles.
	Size(ctx context.Context) (uint64, error)
	// Append adds leaves and waits for their tiles. It returns nil only if
	// they landed in order from index at. After an error any of them may have
	// landed, anywhere from at on.
	Append(ctx context.Context, at uint64, leaves [][]byte) error
	// Create writes a file, unless it exists: then the error is fs.ErrExist.
	Create(ctx context.Context, path string, data []byte) error
	// Publish replaces the checkpoint, unless the stored one has a larger size.
	Publish(ctx context.Context, checkpoint []byte) error
	// Lead takes or keeps the lock by which a standby knows that a writer is
	// alive, and reports whether this Store holds it. Safety never rests on it.
	Lead(ctx context.Context) (bool, error)
	// Close releases the store. No other call may be running.
	Close() error
}

// WitnessedPath returns the path of the first witnessed checkpoint of a size.
func WitnessedPath(size uint64) string { return "witnessed/" + layout.NWithSuffix(0, size, 0) }

// BlobPath returns the path of the attachment with a SHA-256, given in hex.
func BlobPath(digest string) string { return "blob/" + digest }

// ReadBlob returns the attachment with a SHA-256, given in hex, having checked it.
func ReadBlob(ctx context.Context, src Source, digest string) ([]byte, error) {
	data, err := src.Read(ctx, BlobPath(digest))
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != digest {
		return nil, fmt.Errorf("%s has SHA-256 %x: %w", BlobPath(digest), sum, ErrMismatch)
	}
	return data, nil
}
