// Package tiles names, reads and checks a log's public files, and has Tessera
// append to them. Package storage lists the files.
package tiles

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/transparency-dev/tessera/api/layout"
)

const (
	// CheckpointPath is the path of the latest witnessed checkpoint.
	CheckpointPath = layout.CheckpointPath
	// MaxFile is the largest public file: a bundle of 256 leaves of the largest
	// size, with their lengths. Attachments are smaller.
	MaxFile = 256 * (2 + 65535)
)

// A Source is storage.Source, which this package cannot import.
type Source interface {
	Read(ctx context.Context, path string) ([]byte, error)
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
