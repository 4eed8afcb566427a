package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/internal/logapi"
	"github.com/muster-log/muster/proto"
)

func (a *app) showCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "show INDEX",
		Short: "Show one entry",
		Long: `Show one entry and, for a release, who has reproduced it. Given a policy, it
verifies the entry's receipt. Whether the entry is in force is the log's own word.`,
		Example: "  muster show 42",
		Args:    cobra.ExactArgs(1),
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		e, err := a.entry(c.Context(), args[0])
		if err != nil {
			return err
		}
		view := struct {
			entryView
			Leaf         string               `json:"leaf"`
			Receipt      string               `json:"receipt,omitempty"`
			Reproduction *builds.Reproduction `json:"reproduction,omitempty"`
		}{entryView: viewEntry(e, time.Now()), Leaf: e.Leaf, Receipt: e.Receipt}
		if view.statementView != nil && view.statement.Kind == proto.KindRelease {
			if view.Reproduction, err = a.reader().Reproduction(c.Context(), view.statement.Release()); err != nil {
				return err
			}
		}
		return a.print(view, func(w io.Writer) {
			fmt.Fprintf(w, "Entry %d: %s, %s\n\n", view.Index, oneLine(view.Kind), view.state())
			row(w, "void because", view.Void)
			row(w, "witnessed", stamp(view.Witnessed))
			if view.statementView == nil {
				row(w, "leaf", view.Leaf)
				return
			}
			statementText(w, view.statement)
			if view.Reproduction != nil {
				fmt.Fprintln(w)
				reproductionText(w, view.Reproduction)
			}
		})
	}
	return c
}

// reader returns the log from which an entry has been fetched, with or without a policy.
func (a *app) reader() builds.Log {
	api, _ := a.api() // it has worked before
	return builds.Log{Policy: cmp.Or(a.loaded, new(client.Policy)), URL: api.URL, HTTP: api.HTTP}
}

// releaseAt fetches the release at a typed index, and warns if it does not stand.
func (a *app) releaseAt(ctx context.Context, typed string) (uint64, *proto.Release, error) {
	e, err := a.entry(ctx, typed)
	if err != nil {
		return 0, nil, err
	}
	v := viewEntry(e, time.Now())
	if v.statementView == nil || v.statement.Kind != proto.KindRelease {
		return 0, nil, fmt.Errorf("entry %d is a %s, not a release; \"muster list --kind release\" shows them", v.Index, oneLine(v.Kind))
	}
	if a.policyFile == "" {
		a.notef("Without a policy, entry %d is the log's own word.", v.Index)
	}
	if v.State != "in force" {
		a.notef("Entry %d is %s.", v.Index, v.state())
	}
	return v.Index, v.statement.Release(), nil
}

// entry fetches the entry at a typed index and, if there is a policy, verifies its receipt.
func (a *app) entry(ctx context.Context, typed string) (*proto.Entry, error) {
	index, err := parseIndex(typed)
	if err != nil {
		return nil, err
	}
	api, err := a.api()
	if err != nil {
		return nil, err
	}
	e, err := api.Entry(ctx, index)
	if problem, ok := errors.AsType[*logapi.Error](err); ok && problem.Status == http.StatusNotFound {
		return nil, fmt.Errorf("the log at %s has no entry %d; \"muster list\" shows them", api.URL, index)
	}
	if err != nil || a.policyFile == "" || e.Leaf == "" {
		return e, err
	}
	policy, err := a.policy()
	if err != nil {
		return nil, err
	}
	at, _, err := policy.Tlog.VerifyReceipt([]byte(e.Leaf), e.Receipt)
	if err == nil && (at != index || e.GetIndex() != index) {
		err = fmt.Errorf("it is for entry %d", at)
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d: %w: %w", index, builds.ErrBadReceipt, err)
	}
	return e, nil
}

func parseIndex(typed string) (uint64, error) {
	index, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "entry:"), 10, 53)
	if err != nil {
		return 0, fmt.Errorf("want the index of an entry, not %q; \"muster list\" shows them", typed)
	}
	return index, nil
}
