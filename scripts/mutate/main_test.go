package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func TestOnlyUntestedChecksSurvive(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module m\ngo 1.26\n",
		"p.go": `package p
import ("cmp"; "errors")
func small(n int) bool { return n < 100 }
func odd(n int) error {
	if n%2 == 1 { return nil }
	return errors.New("even")
}
func check(n int) error {
	if n < 0 || !small(n) { return errors.New("range") }
	for _, barred := range []int{7, 9} {
		switch { case n == barred: return errors.New("barred") }
	}
	return cmp.Or(odd(n), odd(n))
}`,
		"p_test.go": `package p
import "testing"
func TestCheck(t *testing.T) {
	if check(1) != nil || check(101) == nil || check(7) == nil || check(2) == nil { t.Fail() }
	_ = check(9)
}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	survivors, tried, err := pkg{Dir: dir, ImportPath: "m", Name: "p", GoFiles: []string{"p.go"}}.survivors(regexp.MustCompile(""))
	var names []string
	for _, m := range survivors {
		names = append(names, m.name)
	}
	want := []string{"m/p.go check: n < 0 → false", "m/p.go check: 9 → removed", "m/p.go check: odd(n) → removed", "m/p.go check: odd(n) → removed (2)"}
	if err != nil || tried != 10 || !slices.Equal(names, want) {
		t.Errorf("of %d mutants, %q survive (%v); want of 10, %q", tried, names, err, want)
	}
}
