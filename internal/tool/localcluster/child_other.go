//go:build !linux

package localcluster

import "syscall"

// childAttributes leaves a node in its parent's process group. Where a child
// cannot be tied to its parent, that lets the terminal's signals end both.
func childAttributes() *syscall.SysProcAttr { return nil }
