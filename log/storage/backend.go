package storage

import (
	"context"

	"github.com/transparency-dev/tessera"
)

// This file is what a Store in another package builds on.

// MaxFile is the size of the largest public file, in bytes.
const MaxFile = maxFile

// An Appender gives a Store its Size and Append.
type Appender struct{ *appender }

// NewAppender starts a Tessera driver, which runs until Stop.
func NewAppender(ctx context.Context, driver tessera.Driver) (*Appender, error) {
	a, err := newAppender(ctx, driver)
	if err != nil {
		return nil, err
	}
	return &Appender{a}, nil
}

// Stop ends the driver's background work.
func (a *Appender) Stop() { a.stop() }

// Supersedes reports whether Publish should put next in place of what src holds.
func Supersedes(ctx context.Context, src Source, next []byte) (bool, error) {
	return supersedes(ctx, src, next)
}
