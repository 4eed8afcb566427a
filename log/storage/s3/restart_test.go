package s3

import (
	"context"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/muster-log/muster/internal/s3test"
	"github.com/muster-log/muster/log/storage"
)

// This test has servers of its own, so that the others are not disturbed.
func TestCrashedServerLosesNothing(t *testing.T) {
	servers(t)
	t.Parallel()
	services, err := s3test.Start(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(services.Kill)
	s := open(t, freshOn(t, services.Addresses))
	acknowledged, tries := map[uint64][][]byte{}, 0
	write := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if held, err := s.Lead(ctx); !held {
			return fmt.Errorf("not the leader: %w", err)
		}
		size, err := s.Size(ctx)
		if err != nil {
			return err
		}
		tries++
		group := leaves(fmt.Sprint(tries, "/"), 100)
		if err := s.Append(ctx, size, group); err != nil {
			return err
		}
		acknowledged[size] = group
		return s.Publish(ctx, checkpoint(size+100))
	}
	eventually(t, write)
	for _, server := range []*s3test.Server{services.MySQL, services.S3} {
		published := must(storage.ReadCheckpoint(t.Context(), s))
		server.Kill()
		if write() == nil {
			t.Fatal("wrote with a server down")
		}
		check(t, server.Start(t.Context()))
		if got := must(storage.ReadCheckpoint(t.Context(), s)); !reflect.DeepEqual(got, published) {
			t.Errorf("the checkpoint is %q, want %q", got, published)
		}
		eventually(t, write)
	}
	all := readAll(t, s)
	for at, group := range acknowledged {
		if !reflect.DeepEqual(all[at:at+100], group) {
			t.Errorf("the leaves at %d changed", at)
		}
	}
}
