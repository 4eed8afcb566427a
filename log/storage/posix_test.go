//go:build unix

package storage_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/transparency-dev/formats/log"

	"github.com/muster-log/muster/log/internal/tiles"
	"github.com/muster-log/muster/log/storage"
)

func TestStoreNeverGoesBack(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s, err := storage.OpenPOSIX(ctx, dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if _, err := tiles.ReadCheckpoint(ctx, s); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a new store's checkpoint: %v", err)
	}
	head := func(size uint64) []byte {
		return log.Checkpoint{Origin: "log", Size: size, Hash: make([]byte, 32)}.Marshal()
	}
	leaves := [][]byte{[]byte("a"), []byte("b")}
	if err := errors.Join(s.Append(ctx, 0, leaves), s.Publish(ctx, head(2)), s.Publish(ctx, head(1)), s.Create(ctx, "blob/x", []byte("first"))); err != nil {
		t.Fatal(err)
	}
	if got, _ := tiles.ReadCheckpoint(ctx, s); string(got) != string(head(2)) {
		t.Errorf("the checkpoint is %q", got)
	}
	if err := s.Append(ctx, 1, leaves); !errors.Is(err, storage.ErrMoved) {
		t.Errorf("appending at a taken index: %v", err)
	}
	if err := s.Create(ctx, "blob/x", []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating a file twice: %v", err)
	}

	state := filepath.Join(dir, ".state")
	if err := os.WriteFile(filepath.Join(state, "muster.version"), []byte("2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := storage.OpenPOSIX(ctx, dir); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format: %v", err)
	}
	if err := os.Remove(filepath.Join(state, "treeState")); err != nil {
		t.Fatal(err)
	}
	if _, err := storage.OpenPOSIX(ctx, dir); err == nil || !strings.Contains(err.Error(), "mirror") {
		t.Errorf("a store without its state: %v", err)
	}
}
