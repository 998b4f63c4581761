package localcluster

import "syscall"

// childAttributes ties a node's life to its parent's. Its own process group
// keeps Ctrl-C from reaching it before the parent has finished with it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
