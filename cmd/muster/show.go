package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client"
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
		e, err := a.entry(c, args[0])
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
			api, _ := a.api() // it has just worked
			log := builds.Log{Policy: cmp.Or(a.loaded, new(client.Policy)), URL: api.URL, HTTP: api.HTTP}
			if view.Reproduction, err = log.Reproduction(c.Context(), view.statement.Release()); err != nil {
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

// entry fetches the entry at a typed index and, if there is a policy, verifies its receipt.
func (a *app) entry(c *cobra.Command, typed string) (*proto.Entry, error) {
	index, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "entry:"), 10, 53)
	if err != nil {
		return nil, fmt.Errorf("want the index of an entry, not %q; \"muster list\" shows them", typed)
	}
	api, err := a.api()
	if err != nil {
		return nil, err
	}
	e, err := api.Entry(c.Context(), index)
	if err != nil || a.policyFile == "" || e.Leaf == "" {
		return e, err
	}
	policy, err := a.policy()
	if err != nil {
		return nil, err
	}
	at, _, err := policy.Tlog.VerifyReceipt([]byte(e.Leaf), e.Receipt)
	if err == nil && at != index {
		err = fmt.Errorf("it is for entry %d", at)
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d: %w: %w", index, builds.ErrBadReceipt, err)
	}
	return e, nil
}
