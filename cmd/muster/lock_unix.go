//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// lockFolder makes a development log's folder, and keeps a second log out of it: that
// one would point the policy at itself, and leave it dead when it stops.
func lockFolder(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// A file system without locks gives another error, and the log runs unguarded.
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		f.Close()
		return nil, fmt.Errorf("%s: another \"muster dev\" is running there; use it, stop it, or give another --dir", dir)
	}
	return f, nil
}
