//go:build !linux

package proc

import "syscall"

// Only Linux has a parent-death signal. Elsewhere programs share the terminal's interrupt.
func dieWithParent() *syscall.SysProcAttr { return nil }
