package main

import (
	"fmt"
	"time"

	"github.com/muster-log/muster/proto"
)

// An entryView is the JSON form of an entry in the output of list and show.
type entryView struct {
	Index   uint64 `json:"index"`
	Kind    string `json:"kind"`
	InForce bool   `json:"inForce"`
	// State is "in force", "expired", "ended", "void" or, for a revocation or a seal, "logged".
	State     string    `json:"state"`
	EndedBy   *uint64   `json:"endedBy,omitempty"`
	Void      string    `json:"void,omitempty"`
	Witnessed time.Time `json:"witnessed,omitzero"`
	*statementView
}

func viewEntry(e *proto.Entry, now time.Time) entryView {
	v := entryView{Index: e.GetIndex(), Kind: e.Kind, InForce: e.InForce, EndedBy: e.EndedBy, Void: e.Void, State: "logged"}
	if e.Witnessed != nil {
		v.Witnessed = e.Witnessed.AsTime()
	}
	var notAfter time.Time
	if s, err := proto.ParseStatement([]byte(e.Leaf)); err == nil {
		v.statementView, notAfter = viewStatement(s), s.NotAfter()
	}
	switch {
	case e.Void != "":
		v.State = "void"
	case e.EndedBy != nil:
		v.State = "ended"
	case e.InForce && !notAfter.IsZero() && !now.Before(notAfter):
		v.State = "expired"
	case e.InForce:
		v.State = "in force"
	}
	return v
}

// state is State with its cause.
func (v entryView) state() string {
	if v.EndedBy != nil {
		return fmt.Sprint("ended by ", *v.EndedBy)
	}
	return v.State
}

func (v entryView) gist() string {
	if v.statementView == nil {
		return ""
	}
	return oneLine(gist(v.statement))
}
