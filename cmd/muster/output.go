package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// inert writes text that cannot drive a terminal, whoever chose it. Its escapes are
// JSON's, so JSON keeps its meaning. Each write must hold whole characters.
type inert struct{ w io.Writer }

func (t inert) Write(p []byte) (int, error) {
	_, err := io.WriteString(t.w, escape(string(p), "\n\t"))
	return len(p), err
}

// watched remembers whether anything was written.
type watched struct {
	w       io.Writer
	written atomic.Bool
}

func (t *watched) Write(p []byte) (int, error) {
	t.written.Store(true)
	return t.w.Write(p)
}

// oneLine makes text from a statement unable to pose as further lines or columns.
func oneLine(s string) string { return escape(s, "") }

func escape(s, allowed string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) || strings.ContainsRune(allowed, r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// print writes a command's result: value with --json, or else what text writes.
// Tabs in the text line up as columns.
func (a *app) print(value any, text func(w io.Writer)) error {
	if a.json {
		e := json.NewEncoder(a.stdout)
		e.SetIndent("", "  ")
		e.SetEscapeHTML(false)
		return e.Encode(value)
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

// notef tells the person at the terminal something that is not the result.
func (a *app) notef(format string, args ...any) { fmt.Fprintf(a.stderr, format+"\n", args...) }

// row writes one line of a two-column listing for each value that is not empty.
func row(w io.Writer, label string, values ...string) {
	for _, v := range values {
		if v != "" {
			fmt.Fprintf(w, "%s\t%s\n", label, oneLine(v))
			label = ""
		}
	}
}

// stamp formats a time, and the zero time as nothing.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// count returns "1 GPU" or "8 GPUs".
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

// short cuts the hex of a subject to what a person compares.
func short(subject string) string {
	if prefix, rest, _ := strings.Cut(subject, ":"); len(rest) >= 64 {
		return prefix + ":" + rest[:12] + "…"
	}
	return subject
}
