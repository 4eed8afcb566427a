// Command muster runs, writes to, checks against and audits a transparency log of
// approved measurements. Each command is one file, and holds flags and printing only.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/internal/logapi"
)

// Exit codes. An outage never looks like an attack, nor the reverse.
const (
	exitRefused  = 1 // refused, rejected, or misbehaviour found
	exitUsage    = 2 // wrong usage, or an input that cannot be read
	exitNoAnswer = 3 // the log or its witnesses did not answer
)

func main() {
	paceCollector()
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	stdout := &watched{w: inert{os.Stdout}}
	a := &app{stdout: stdout, stderr: inert{os.Stderr}}
	klog.SetSlogLogger(a.logger(slog.LevelWarn)) // Tessera's
	root := a.root()
	root.SetArgs(args)
	c, err := root.ExecuteContextC(ctx)
	if err == nil || errors.Is(err, errShown) {
		return exitCode(err)
	}
	message := err.Error()
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	fmt.Fprintln(a.stderr, "muster:", message)
	if a.json && !stdout.written.Load() && c.ArgsLenAtDash() < 0 { // after --, the output is another program's
		_ = a.print(map[string]string{"error": message}, nil) // the exit code says it too
	}
	return exitCode(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "A transparency log of approved measurements for confidential computing",
		Long: `Muster is a transparency log of approved measurements for confidential computing.

Exit codes: 0 done or accepted; 1 refused, rejected or misbehaviour found;
2 wrong usage or an unreadable input; 3 no answer from the log or its witnesses.
With --json, a failure that has no other result prints {"error": TEXT}.`,
		Example:       "  muster demo",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(seeHelp)
	a.globalFlags(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Try it",
		a.demoCommand(),
		a.devCommand(),
	)
	group("Operators",
		a.keygenCommand(),
		a.initCommand(),
		a.serveCommand(),
		a.refillCommand(),
		a.witnessCommand(),
		a.charterCommand(),
		a.floorCommand(),
	)
	group("Release engineers and builders",
		a.measureCommand(),
		a.buildCommand(),
		a.releaseCommand(),
		a.rimCommand(),
		a.admitCommand(),
		a.renewCommand(),
		a.revokeCommand(),
		a.impactCommand(),
		a.signCommand(),
		a.submitCommand(),
	)
	group("Devices",
		a.inspectCommand(),
		a.proofCommand(),
		a.verifyCommand(),
		a.getCommand(),
	)
	group("Nodes",
		a.collectCommand(),
		a.agentCommand(),
		a.gateCommand(),
	)
	group("Researchers",
		a.listCommand(),
		a.showCommand(),
		a.auditCommand(),
		a.monitorCommand(),
		a.mirrorCommand(),
		a.diffCommand(),
		a.downloadCommand(),
		a.reproduceCommand(),
	)
	root.AddCommand(a.versionCommand())
	explainArgs(root)
	return root
}

// seeHelp adds to a mistake of usage where to read about it.
func seeHelp(c *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; see %s --help", err, c.CommandPath())
}

// explainArgs makes each command name the arguments that it wants, where cobra counts them.
func explainArgs(c *cobra.Command) {
	for _, sub := range c.Commands() {
		explainArgs(sub)
	}
	if check := c.Args; check != nil && !c.HasSubCommands() {
		c.Args = func(c *cobra.Command, args []string) error {
			if check(c, args) == nil {
				return nil
			}
			if len(args) == 0 {
				return seeHelp(c, fmt.Errorf("an argument is missing: want %q", c.UseLine()))
			}
			return seeHelp(c, fmt.Errorf("want %q, not the arguments %.80q", c.UseLine(), args))
		}
	}
}

// parent returns a command that only holds others. Unlike cobra's, it fails when
// given the name of none of them.
func parent(name, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(commands...)
	return c
}

// errShown is the error of a command that has already printed why it failed.
var errShown = errors.New("see above")

// An exitError gives an error an exit code of its own.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

// rejected marks an input that could be read, and was found wanting.
func rejected(err error) error { return exitError{exitRefused, err} }

func exitCode(err error) int {
	exit, explicit := errors.AsType[exitError](err)
	_, refused := errors.AsType[*client.Refusal](err)
	problem, reported := errors.AsType[*logapi.Error](err)
	switch {
	case err == nil:
		return 0
	case explicit:
		return exit.code
	case errors.Is(err, logapi.ErrNoAnswer), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return exitNoAnswer
	case reported && problem.Status == http.StatusNotFound: // a wrong index or address
		return exitUsage
	case refused, reported, errors.Is(err, builds.ErrBadReceipt):
		return exitRefused
	}
	return exitUsage
}
