// Package layout_test holds the repository to its docs: imports, links and examples.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/muster-log/muster/"

// dependencies returns all that the packages under a folder import, directly or not.
func dependencies(t *testing.T, folder string) []string {
	out, err := exec.Command("go", "list", "-deps", module+folder+"/...").Output()
	if err != nil {
		t.Fatalf("go list %s: %v", folder, err)
	}
	return strings.Fields(string(out))
}

func TestImportsRunOneWay(t *testing.T) {
	for folder, allowed := range map[string][]string{
		"proto":   {},
		"client":  {"proto"},
		"builds":  {"proto", "client"},
		"log":     {"proto", "client", "builds"},
		"node":    {"proto", "client"},
		"witness": {},
	} {
		for _, path := range dependencies(t, folder) {
			inside, ours := strings.CutPrefix(path, module)
			if top, _, _ := strings.Cut(inside, "/"); ours && top != folder && top != "internal" && !slices.Contains(allowed, top) {
				t.Errorf("%s depends on %s", folder, inside)
			}
		}
	}
}

func TestTheClientStaysLight(t *testing.T) {
	for _, path := range dependencies(t, "client") {
		for _, heavy := range []string{"tessera", "sqlite", "cobra", "encoding/xml", "etree", "xmldsig", "sigstore", "prometheus"} {
			if strings.Contains(path, heavy) {
				t.Errorf("client depends on %s", path)
			}
		}
	}
}

func TestTheRulesDoNoIO(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{join .Imports " "}}`, module+"log/rules").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range strings.Fields(string(out)) {
		if path == "os" || strings.HasPrefix(path, "net") || strings.HasPrefix(path, module+"client") {
			t.Errorf("log/rules imports %s", path)
		}
	}
}
