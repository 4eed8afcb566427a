package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/muster-log/muster/client"
)

// What a verdict is about.
const (
	scopeNode   = "node"
	scopeLaunch = "launch"
	scopeGPU    = "gpu"
)

// A verdictView is the JSON form of a verdict or a refusal.
type verdictView struct {
	Accepted   bool            `json:"accepted"`
	Scope      string          `json:"scope"`
	Reasons    []client.Reason `json:"reasons"`
	ValidUntil time.Time       `json:"validUntil,omitzero"`
	Launch     string          `json:"launch,omitempty"`
	Release    string          `json:"release,omitempty"`
	Hardware   []string        `json:"hardware,omitempty"`
	Checks     []client.Check  `json:"checks"`
}

func accepted(v client.Verdict, launch client.Launch, release client.Release, hardware ...string) *verdictView {
	return &verdictView{
		Accepted: true, Reasons: []client.Reason{}, ValidUntil: v.ValidUntil.Truncate(time.Second), Checks: v.Checks,
		Launch: launch.Digest, Release: release.Name, Hardware: slices.DeleteFunc(hardware, func(id string) bool { return id == "" }),
	}
}

func viewNode(v *client.NodeVerdict, err error) (*verdictView, error) {
	if err != nil {
		return nil, err
	}
	return accepted(v.Verdict, v.Launch, v.Release, slices.Concat([]string{v.Hardware.CPU}, v.Hardware.GPUs, v.Hardware.Switches)...), nil
}

func viewLaunch(v *client.LaunchVerdict, err error) (*verdictView, error) {
	if err != nil {
		return nil, err
	}
	return accepted(v.Verdict, v.Launch, v.Release), nil
}

func viewGPUs(v *client.GPUVerdict, err error) (*verdictView, error) {
	if err != nil {
		return nil, err
	}
	return accepted(v.Verdict, client.Launch{}, client.Release{}, slices.Concat(v.GPUs, v.Switches)...), nil
}

// printVerdict prints a verdict, or the refusal in err. It passes on any other error.
func (a *app) printVerdict(scope string, v *verdictView, err error) error {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		v, err = &verdictView{Reasons: refusal.Reasons, Checks: refusal.Checks}, rejected(errShown)
	} else if err != nil {
		return err
	}
	v.Scope = scope
	return cmp.Or(a.print(v, v.text), err)
}

func (v *verdictView) text(w io.Writer) {
	checksText(w, v.Checks)
	if !v.Accepted {
		fmt.Fprintf(w, "\nREFUSED: %s\n", codes(v.Reasons))
		return
	}
	fmt.Fprintf(w, "\nACCEPTED until %s: %s\n", stamp(v.ValidUntil), map[string]string{
		scopeNode:   "the whole node",
		scopeLaunch: "this image, which says nothing about any node",
		scopeGPU:    "this firmware, which says nothing about the machine or its image",
	}[v.Scope])
}

func checksText(w io.Writer, checks []client.Check) {
	for _, c := range checks {
		if len(c.Reasons) == 0 {
			fmt.Fprintf(w, "  ✓ %s\t%s\n", c.Name, oneLine(c.Detail))
		}
		for _, r := range c.Reasons {
			fmt.Fprintf(w, "  ✗ %s\t%s\n", c.Name, oneLine(r.Error()))
		}
	}
}

// codes lists the distinct codes of some reasons.
func codes(reasons []client.Reason) string {
	var list []string
	for _, r := range reasons {
		if !slices.Contains(list, string(r.Code)) {
			list = append(list, string(r.Code))
		}
	}
	return strings.Join(list, ", ")
}
