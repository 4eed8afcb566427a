// Package private writes files that only their owner may read, whole or not at all.
package private

import (
	"errors"
	"os"
	"path/filepath"
)

// Write puts data at path by way of a new file beside it. Unless replace is set it
// leaves an existing file alone, and the error is [os.ErrExist].
func Write(path string, data []byte, replace bool) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".muster-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	place := os.Link
	if replace {
		place = os.Rename
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		defer dir.Close()
		_ = dir.Sync() // not every system can
	}
	return nil
}
