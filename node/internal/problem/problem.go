// Package problem writes the errors of a node's servers as RFC 9457 says.
package problem

import (
	"encoding/json"
	"net/http"

	"github.com/muster-log/muster/client"
)

// A Problem is the body of an error. Only a refusal has reasons.
type Problem struct {
	Title   string          `json:"title"`
	Status  int             `json:"status"`
	Detail  string          `json:"detail"`
	Reasons []client.Reason `json:"reasons,omitempty"`
}

// Write answers with a problem, and returns its status.
func Write(w http.ResponseWriter, status int, detail string, reasons ...client.Reason) int {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Problem{http.StatusText(status), status, detail, reasons}) // the caller has gone
	return status
}
