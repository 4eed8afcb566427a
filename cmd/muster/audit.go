package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/log/audit"
	"github.com/muster-log/muster/proto"
)

// progressEvery is how often a long audit or mirror says how far it has got.
const progressEvery = 2 * time.Second

type auditFlags struct {
	state, out, check string
	proofs            []string
	offline           bool
}

func (a *app) auditCommand() *cobra.Command {
	var f auditFlags
	c := &cobra.Command{
		Use:   "audit",
		Short: "Check the whole log, trusting only the policy",
		Long: `Replay every leaf, check every seal, file and attachment, and compare the history with
the witnesses'. --log is a URL, or a folder that "muster mirror" wrote.

Exit codes: 0 clean, notices aside; 1 misbehaviour; 3 part of the log could not be judged.
With --check: 0 the evidence holds; 1 it does not.`,
		Example: `  muster audit --state audit-state --out evidence.zip
  muster audit --log ./mirror --offline
  muster audit --check evidence.zip`,
		Args: cobra.NoArgs,
	}
	c.Flags().StringVar(&f.state, "state", "", "save progress in this `FOLDER`, and resume from it")
	c.Flags().StringVarP(&f.out, "out", "o", "", "if there is misbehaviour, write the evidence to this `FILE`")
	c.Flags().StringVar(&f.check, "check", "", "audit nothing, and check this evidence `FILE` offline")
	c.Flags().StringArrayVar(&f.proofs, "proof", nil, "require the proof or bundle in this `FILE` to be part of the public history (repeats)")
	c.Flags().BoolVar(&f.offline, "offline", false, "do not ask the witnesses, so a second history goes unseen")
	for _, other := range []string{"state", "out", "proof"} {
		c.MarkFlagsMutuallyExclusive("check", other)
	}
	c.RunE = func(c *cobra.Command, _ []string) error {
		if f.check != "" {
			return a.checkEvidence(c.Context(), f.check)
		}
		return a.audit(c.Context(), f)
	}
	return c
}

// auditConfig returns the policy and the place of the log's public files.
func (a *app) auditConfig() (audit.Config, error) {
	policy, err := a.policy()
	if err != nil {
		return audit.Config{}, err
	}
	if info, err := os.Stat(a.logURL); err == nil && info.IsDir() {
		return audit.Config{Policy: policy, Log: a.logURL}, nil
	}
	api, err := a.api()
	if err != nil && a.logURL != "" {
		err = fmt.Errorf("--log: want a folder, or a URL that starts with https:// or http://, not %q", a.logURL)
	}
	return audit.Config{Policy: policy, Log: api.URL}, err
}

func (a *app) progress(verb string) func(done, total uint64) {
	last := time.Now()
	return func(done, total uint64) {
		if time.Since(last) >= progressEvery {
			last = time.Now()
			a.notef("%s %d of %d leaves (%d%%)", verb, done, total, 100*done/total)
		}
	}
}

// parseShown reads a proof, alone or in a bundle.
func parseShown(data []byte) (*proto.Proof, error) {
	data = input.Text(data)
	if b, err := proto.ParseBundle(data); err == nil && b.Proof != nil {
		return b.Proof, nil
	}
	p, err := proto.ParseProof(data)
	if err == nil && p.Checkpoint == "" {
		err = errors.New("want a proof, or a bundle with one")
	}
	return p, err
}

type auditView struct {
	// Result is "clean", or the gravest class of finding.
	Result string `json:"result"`
	*audit.Report
	Evidence []audit.Charge `json:"evidence,omitempty"`
	flags    auditFlags
}

func (a *app) audit(ctx context.Context, f auditFlags) (err error) {
	config, err := a.auditConfig()
	if err != nil {
		return err
	}
	config.State, config.Offline, config.Progress = f.state, f.offline, a.progress("audited")
	auditor, err := audit.Open(config)
	if err != nil {
		return err
	}
	for _, file := range f.proofs {
		proof, err := parseFile(file, proto.MaxBundleSize, parseShown)
		if err != nil {
			return err
		}
		if err := auditor.Show(proof); err != nil {
			return rejected(fmt.Errorf("%s is no proof from this log, and a device would refuse it: %w", file, err))
		}
	}
	report, err := auditor.Run(ctx)
	if unsaved := auditor.Close(); err != nil {
		return errors.Join(err, unsaved)
	} else if unsaved != nil {
		a.notef("muster: %v", unsaved) // the result stands
	}
	v := auditView{Result: "clean", Report: report, flags: f}
	var verdict error
	if report.Count(audit.Misbehaviour) > 0 {
		v.Result, verdict = string(audit.Misbehaviour), rejected(errShown)
		if f.out != "" {
			if v.Evidence, err = auditor.WriteEvidence(ctx, report, f.out); err != nil {
				a.notef("muster: %s: %v", f.out, err)
			}
		}
	} else if report.Count(audit.CannotJudge) > 0 {
		v.Result, verdict = string(audit.CannotJudge), exitError{exitNoAnswer, errShown}
	}
	if err := a.print(v, v.text); err != nil {
		return err
	}
	return verdict
}

func (v auditView) text(w io.Writer) {
	for _, f := range v.Findings {
		at := ""
		if f.Entry != nil {
			at = fmt.Sprintf("entry %d: ", f.Entry.Index)
		}
		fmt.Fprintf(w, "%s\t%s\t%s%s\n", f.Class, f.Code, at, oneLine(f.Detail))
	}
	for _, code := range slices.Sorted(maps.Keys(v.Counts)) {
		if more := v.Counts[code] - audit.MaxListed; more > 0 {
			fmt.Fprintf(w, "%s\t%s\tand %d more\n", code.Class(), code, more)
		}
	}
	if len(v.Findings) > 0 {
		fmt.Fprintln(w)
	}
	row(w, "Log", v.Origin)
	row(w, "Witnessed", stamp(v.Witnessed))
	c := v.Covered
	row(w, "Covered", fmt.Sprintf("%d of %d leaves: %s, %s, %s", c.Leaves, max(v.Size, c.Leaves),
		count(int(c.Statements), "statement", "statements"), count(int(c.Seals), "seal", "seals"), count(int(c.Attachments), "attachment", "attachments")))
	if v.Resumed > 0 {
		row(w, "Resumed", fmt.Sprint("after ", v.Resumed))
	}
	var witnesses []string
	for _, name := range slices.Sorted(maps.Keys(v.Witnesses)) {
		witnesses = append(witnesses, fmt.Sprint(name, " at ", v.Witnesses[name]))
	}
	if v.flags.offline {
		witnesses = []string{"not asked"}
	}
	row(w, "Witnesses", strings.Join(witnesses, ", "))
	if v.Result == "clean" && v.flags.proofs != nil {
		row(w, "Public", v.flags.proofs...)
	}
	if v.Evidence != nil {
		row(w, "Evidence", v.flags.out)
	}
	switch notices := count(v.Count(audit.Notice), "notice", "notices"); v.Result {
	case string(audit.Misbehaviour):
		row(w, "Result", "MISBEHAVIOUR, and "+notices)
	case string(audit.CannotJudge):
		row(w, "Result", "cannot judge, and "+notices)
	default:
		row(w, "Result", "clean, with "+notices)
	}
}

func (a *app) checkEvidence(ctx context.Context, name string) error {
	policy, err := a.policy()
	if err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	charges, err := audit.CheckEvidence(ctx, policy, file, info.Size())
	if errors.Is(err, audit.ErrNotEvidence) || err != nil && info.IsDir() {
		return fmt.Errorf("%s: %w; want what muster audit --out wrote", name, err)
	} else if err != nil {
		return rejected(fmt.Errorf("%s: %w", name, err))
	}
	return a.print(map[string]any{"evidence": charges}, func(w io.Writer) {
		for _, c := range charges {
			if c.Proven {
				row(w, "PROVEN", fmt.Sprintf("%s: %s", c.Code, c.Shows))
			} else {
				row(w, "ALLEGED", fmt.Sprintf("%s: %s", c.Code, c.Shows), "not a proof: "+c.Limit)
			}
		}
	})
}
