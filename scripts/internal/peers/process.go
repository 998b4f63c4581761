package peers

import (
	"net"
	"os/exec"
)

func kill(cmd *exec.Cmd) {
	if cmd != nil && cmd.Process != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func pids(cmds []*exec.Cmd) (pids []int) {
	for _, cmd := range cmds {
		pids = append(pids, cmd.Process.Pid)
	}
	return pids
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are picked, so that they differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
