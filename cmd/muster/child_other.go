//go:build !linux

package main

import (
	"os"
	"os/exec"
)

// Confidential nodes run Linux. Elsewhere only the command itself is stopped.

func tie(*exec.Cmd) {}

func stopChild(p *os.Process, _ bool) { _ = p.Kill() }
