package peers

import (
	"net"
	"os/exec"
)

// processes are a system's servers. One that was never started is nil.
type processes []*exec.Cmd

// Kill ends a server as a crash would.
func (p processes) Kill(server int) {
	if cmd := p[server]; cmd != nil && cmd.Process != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// Stop kills every server.
func (p processes) Stop() {
	for server := range p {
		p.Kill(server)
	}
}

// PIDs lists the servers' process ids.
func (p processes) PIDs() (pids []int) {
	for _, cmd := range p {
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
