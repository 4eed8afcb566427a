package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/proto"
)

type listFlags struct {
	kinds                   []string
	subject, signer, search string
	inForce, csv            bool
	expiring                durationFlag
	at                      timeFlag
	limit                   uint
}

func (a *app) listCommand() *cobra.Command {
	var f listFlags
	c := &cobra.Command{
		Use:   "list",
		Short: "List the log's entries",
		Long: `List the log's statements, the oldest first, of every service unless --service
names one. This is the log's own word; "muster audit" checks it.`,
		Example: `  muster list --kind release --in-force
  muster list --expiring 14d
  muster list --at 2030-01-02T15:00:00Z --csv`,
		Args: cobra.NoArgs,
	}
	c.Flags().StringSliceVar(&f.kinds, "kind", nil, "only this `KIND`: charter, build, release, rim, floor, machine, revocation or seal (repeats)")
	c.Flags().StringVar(&f.subject, "subject", "", "only entries that name this `SUBJECT`: a launch digest, RIM version or hardware id")
	c.Flags().StringVar(&f.signer, "signer", "", "only entries signed by the key with this `ID`")
	c.Flags().StringVar(&f.search, "search", "", "only entries with this `TEXT` as name, commit, digest or index")
	c.Flags().BoolVar(&f.inForce, "in-force", false, "only entries in force")
	c.Flags().Var(&f.expiring, "expiring", "only approvals that expire within this time and have not been renewed")
	c.Flags().Var(&f.at, "at", "what was in force and unexpired at this time, by the witnesses' clocks")
	c.Flags().UintVar(&f.limit, "limit", 0, "only the newest `N`")
	c.Flags().BoolVar(&f.csv, "csv", false, "print CSV")
	c.MarkFlagsMutuallyExclusive("at", "in-force", "expiring")
	c.RunE = func(c *cobra.Command, _ []string) error {
		if f.csv && a.json {
			return errors.New("give --csv or --json, not both")
		}
		views, err := a.list(c.Context(), &f, a.serviceName)
		if err != nil {
			return err
		}
		if f.csv {
			return writeCSV(a.stdout, views)
		}
		return a.print(views, func(w io.Writer) { entriesText(w, views) })
	}
	return c
}

// list returns the entries that the flags select, the oldest first.
func (a *app) list(ctx context.Context, f *listFlags, service string) ([]entryView, error) {
	api, err := a.api()
	if err != nil {
		return nil, err
	}
	filter, err := f.filter(service)
	if err != nil {
		return nil, err
	}
	views := []entryView{}
	for e, err := range api.Entries(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if views = append(views, viewEntry(e, time.Now())); uint(len(views)) == f.limit && f.expiring.Duration == 0 {
			break
		}
	}
	if f.expiring.Duration > 0 {
		views = expiring(views, time.Now(), f.expiring.Duration)
	}
	if f.limit > 0 {
		views = views[:min(f.limit, uint(len(views)))]
	}
	slices.Reverse(views)
	return views, nil
}

func (f *listFlags) filter(service string) (q url.Values, err error) {
	q = url.Values{"order": {"desc"}}
	set := func(name, value string) {
		if value != "" {
			q.Set(name, value)
		}
	}
	kinds, err := entryKinds(f.kinds)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		q.Add("kind", kind)
	}
	if f.subject != "" {
		if f.subject, err = proto.NormalizeSubject(f.subject); err != nil {
			return nil, err
		}
	}
	if f.signer != "" {
		if f.signer, err = signerID(f.signer); err != nil {
			return nil, err
		}
	}
	if f.expiring.Duration > 0 && len(f.kinds) == 0 {
		q["kind"] = []string{string(proto.KindRelease), string(proto.KindRim)}
	}
	if f.inForce || f.expiring.Duration > 0 {
		q.Set("inForce", "true")
	}
	set("service", service)
	set("subject", f.subject)
	set("signer", f.signer)
	set("q", f.search)
	set("at", stamp(f.at.Time))
	return q, nil
}

// expiring keeps the approvals that will lapse within a time with nothing to follow them.
func expiring(views []entryView, now time.Time, within time.Duration) []entryView {
	var all []*proto.Statement
	for _, v := range views {
		if v.statementView != nil {
			all = append(all, v.statement)
		}
	}
	return slices.DeleteFunc(views, func(v entryView) bool {
		return v.statementView == nil || !v.NotAfter.After(now) || v.NotAfter.After(now.Add(within)) || builds.Renewed(v.statement, all)
	})
}

func entriesText(w io.Writer, views []entryView) {
	fmt.Fprintln(w, "INDEX\tKIND\tSERVICE\tSTATE\tEXPIRES\tWHAT")
	for _, v := range views {
		service, expires := "", ""
		if v.statementView != nil {
			service, expires = v.Service, stamp(v.NotAfter)
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%.10s\t%s\n", v.Index, oneLine(v.Kind), service, v.state(), expires, v.gist())
	}
}

func writeCSV(w io.Writer, views []entryView) error {
	records := [][]string{{"index", "kind", "state", "witnessed", "service", "signer", "issued", "not_after", "subjects", "summary"}}
	for _, v := range views {
		record := append(make([]string, 0, len(records[0])), strconv.FormatUint(v.Index, 10), v.Kind, v.State, stamp(v.Witnessed))
		if v.statementView != nil {
			record = append(record, v.Service, v.Signer, stamp(v.Issued), stamp(v.NotAfter), strings.Join(v.Subjects, " "), summary(v.statement))
		}
		for i, cell := range record {
			if strings.IndexAny(cell, "=+-@\t\r") == 0 { // a spreadsheet would run it as a formula
				record[i] = "'" + cell
			}
		}
		records = append(records, record[:cap(record)])
	}
	var b strings.Builder
	if err := csv.NewWriter(&b).WriteAll(records); err != nil {
		return err
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// entryKinds checks the values of --kind.
func entryKinds(typed []string) (kinds []string, err error) {
	for _, kind := range typed {
		kind = strings.ToLower(strings.TrimSpace(kind))
		if !slices.Contains(strings.Fields("charter build release rim floor machine revocation seal"), kind) {
			return nil, fmt.Errorf("--kind: want charter, build, release, rim, floor, machine, revocation or seal, not %q", kind)
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}
