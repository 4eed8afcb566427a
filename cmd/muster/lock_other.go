//go:build !unix

package main

import (
	"errors"
	"io"
)

func lockFolder(string) (io.Closer, error) {
	return nil, errors.New("a log server needs a Unix system")
}
