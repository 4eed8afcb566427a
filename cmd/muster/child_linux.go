package main

import (
	"os"
	"os/exec"
	"syscall"
)

// tie gives a command a process group of its own, and ends it if this process is killed.
func tie(c *exec.Cmd) {
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// stopChild signals a tied command and all that it started. They may have ended already.
func stopChild(p *os.Process, force bool) {
	signal := syscall.SIGTERM
	if force {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-p.Pid, signal)
}
