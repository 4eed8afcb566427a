//go:build !unix

package storage

import (
	"context"
	"errors"
	"fmt"
)

// OpenPOSIX fails: Tessera's POSIX driver needs a Unix system.
func OpenPOSIX(_ context.Context, dir string) (Store, error) {
	return nil, fmt.Errorf("store %s: a log in a folder needs a Unix system: %w", dir, errors.ErrUnsupported)
}
