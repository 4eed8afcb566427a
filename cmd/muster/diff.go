package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/proto"
)

// A change is the values of one field that only one of two releases has.
type change struct {
	Field   string   `json:"field"`
	Removed []string `json:"removed"`
	Added   []string `json:"added"`
}

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff INDEX INDEX",
		Short: "Show what changed between two releases",
		Long: `Show what the second release says differently from the first: its source, launch
digests and their inputs, host configs and artefacts.`,
		Example: "  muster diff 42 57",
		Args:    cobra.ExactArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			from, before, err := a.releaseAt(c.Context(), args[0])
			if err != nil {
				return err
			}
			to, after, err := a.releaseAt(c.Context(), args[1])
			if err != nil {
				return err
			}
			changes := diff(factsOf(before), factsOf(after))
			return a.print(map[string]any{"from": from, "to": to, "changes": changes}, func(w io.Writer) {
				if len(changes) == 0 {
					fmt.Fprintf(w, "Entries %d and %d say the same.\n", from, to)
				}
				for _, c := range changes {
					row(w, "- "+oneLine(c.Field), c.Removed...)
					row(w, "+ "+oneLine(c.Field), c.Added...)
				}
			})
		},
	}
}

type fact struct{ field, value string }

func factsOf(r *proto.Release) (facts []fact) {
	add := func(field string, values ...string) {
		for _, v := range values {
			if f := (fact{field, v}); v != "" && !slices.Contains(facts, f) {
				facts = append(facts, f)
			}
		}
	}
	add("name", r.Name)
	add("service", r.Service)
	add("signer", r.Signer)
	add("expires", stamp(r.NotAfter.AsTime()))
	add("source", r.Source.Uri)
	add("commit", r.Source.Commit)
	add("vmpl", fmt.Sprint(r.Vmpl))
	add("host config", r.HostConfigs...)
	for _, l := range r.Launches {
		add("launch", l.Digest)
		if s := l.Snp; s != nil {
			add("firmware", s.Firmware)
			add("kernel", s.Kernel)
			add("initrd", s.Initrd)
			add("command line", s.Cmdline)
			add("guest", guestText(s))
		}
		t := l.Tdx
		add("mrtd", t.GetMrtd())
		for i, rtmr := range []string{t.GetRtmr0(), t.GetRtmr1(), t.GetRtmr2(), t.GetRtmr3()} {
			add(fmt.Sprint("rtmr", i), rtmr)
		}
	}
	for _, a := range r.Artifacts {
		add("artefact "+a.Name, a.Digest)
		add("URL of "+a.Name, a.Url)
	}
	return facts
}

func diff(before, after []fact) []*change {
	changes, byField := []*change{}, map[string]*change{}
	for _, f := range slices.Concat(before, after) {
		was, is := slices.Contains(before, f), slices.Contains(after, f)
		if was && is {
			continue
		}
		c := byField[f.field]
		if c == nil {
			c = &change{f.field, []string{}, []string{}}
			changes, byField[f.field] = append(changes, c), c
		}
		if was {
			c.Removed = append(c.Removed, f.value)
		} else {
			c.Added = append(c.Added, f.value)
		}
	}
	return changes
}
