package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/internal/logapi"
)

// requestTimeout bounds one request to the log.
const requestTimeout = time.Minute

// app holds the flags that all commands share.
type app struct {
	stdout, stderr io.Writer

	json                            bool
	logURL, policyFile, serviceName string
	loaded                          *client.Policy
}

func (a *app) globalFlags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.BoolVar(&a.json, "json", false, "print the result as one JSON value")
	f.StringVar(&a.policyFile, "policy", "", "the policy `FILE` (or $MUSTER_POLICY)")
	f.StringVar(&a.logURL, "log", "", "the log's `URL` (or $MUSTER_LOG; default: the policy's)")
	f.StringVar(&a.serviceName, "service", "", "the service's `NAME` (or $MUSTER_SERVICE; default: the policy's)")
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) error {
		a.policyFile = cmp.Or(a.policyFile, os.Getenv("MUSTER_POLICY"))
		a.logURL = strings.TrimSpace(cmp.Or(a.logURL, os.Getenv("MUSTER_LOG")))
		a.serviceName = strings.ToLower(strings.TrimSpace(cmp.Or(a.serviceName, os.Getenv("MUSTER_SERVICE"))))
		return seeHelp(c, cmp.Or(c.ValidateRequiredFlags(), c.ValidateFlagGroups()))
	}
}

// policy returns the policy, for the service that the flags name.
func (a *app) policy() (*client.Policy, error) {
	if a.loaded != nil {
		return a.loaded, nil
	}
	if a.policyFile == "" {
		return nil, errors.New("no policy: give --policy FILE or set MUSTER_POLICY")
	}
	p, err := readPolicy(a.policyFile)
	if err != nil {
		return nil, err
	}
	p.Service = cmp.Or(a.serviceName, p.Service)
	a.loaded = p
	return p, nil
}

func readPolicy(name string) (*client.Policy, error) {
	return parseFile(name, input.MaxYAML, client.ParsePolicy)
}

// parseFile reads a file of at most limit bytes, and names it in parse's error.
func parseFile[T any](name string, limit int64, parse func([]byte) (T, error)) (v T, err error) {
	data, err := input.File(name, limit)
	if err != nil {
		return v, err
	}
	if v, err = parse(data); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return v, err
}

func (a *app) verifier() (*client.Verifier, error) {
	p, err := a.policy()
	if err != nil {
		return nil, err
	}
	return client.NewVerifier(p)
}

// api returns a client of the log. Given --log, it needs no policy.
func (a *app) api() (logapi.Client, error) {
	address := a.logURL
	if address == "" && a.policyFile != "" {
		p, err := a.policy()
		if err != nil {
			return logapi.Client{}, err
		}
		address = p.LogURL()
	}
	if address == "" {
		return logapi.Client{}, errors.New("no log: give --log URL, set MUSTER_LOG, or use a policy whose log line has a URL")
	}
	if _, err := httpURL("log", address); err != nil {
		return logapi.Client{}, err
	}
	return logapi.Client{URL: address, HTTP: &http.Client{Timeout: requestTimeout}}, nil
}

// log returns the log with the policy that verifies its receipts.
func (a *app) log() (builds.Log, error) {
	p, err := a.policy()
	if err != nil {
		return builds.Log{}, err
	}
	api, err := a.api()
	return builds.Log{Policy: p, URL: api.URL, HTTP: api.HTTP}, err
}

// logger returns the logger of a command that keeps running.
func (a *app) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}
