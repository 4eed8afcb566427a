// Command muster runs, writes to, checks against and audits a transparency log of
// approved measurements. Each command is one file, and holds flags and printing only.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdout: inert{os.Stdout}, stderr: inert{os.Stderr}}
	klog.SetSlogLogger(a.logger(slog.LevelWarn)) // Tessera's
	root := a.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err != nil && !errors.Is(err, errShown) {
		fmt.Fprintln(a.stderr, "muster:", err)
	}
	return exitCode(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "A transparency log of approved measurements for confidential computing",
		Long: `Muster is a transparency log of approved measurements for confidential computing.

Exit codes: 0 done or accepted; 1 refused, rejected or misbehaviour found;
2 wrong usage or an unreadable input; 3 no answer from the log or its witnesses.`,
		Example:       "  muster demo",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, c.CommandPath())
	})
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
	return root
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
	_, problem := errors.AsType[*logapi.Error](err)
	switch {
	case err == nil:
		return 0
	case explicit:
		return exit.code
	case errors.Is(err, logapi.ErrNoAnswer), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return exitNoAnswer
	case refused, problem, errors.Is(err, builds.ErrBadReceipt):
		return exitRefused
	}
	return exitUsage
}
