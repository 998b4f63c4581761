package localcluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// stopTimeout is how long a node may take over a clean shutdown.
const stopTimeout = 10 * time.Second

// removalMessage are in the last line of a node that learns of its own removal.
const removalMessage = "removed from its cluster"

// Node is one node, which keeps its addresses and data from start to start.
type Node struct {
	HTTP, RPC, Gossip string // host:port
	DataDir, LogPath  string
	// Binary is what the next Start runs.
	Binary string

	config  NodeConfig
	cluster *Cluster

	starting sync.Mutex
	process  atomic.Pointer[process] // the latest; nil before the first start
	leaving  atomic.Bool
}

type process struct {
	cmd       *exec.Cmd
	exited    chan struct{}
	endWanted atomic.Bool // it was stopped or killed on purpose
}

// URL is the base of the node's HTTP API.
func (n *Node) URL() string { return "http://" + n.HTTP }

// Start starts the node, or restarts it after Kill or Stop. It does not wait
// for it to serve: see [Cluster.AwaitHealthy].
func (n *Node) Start() error {
	n.starting.Lock()
	defer n.starting.Unlock()
	if n.Running() {
		return fmt.Errorf("the node at %s is already running", n.HTTP)
	}
	log, err := os.OpenFile(n.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	p := &process{cmd: n.command(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that forked it ends, so this
		// goroutine keeps its thread for as long as the child lives.
		runtime.LockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the outcome is in ProcessState
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting a node: %w", err)
	}
	n.process.Store(p)
	return nil
}

func (n *Node) command() *exec.Cmd {
	words := slices.Concat(n.config.Prefix, []string{
		n.Binary, "serve", "--data", n.DataDir,
		"--http", n.HTTP, "--rpc", n.RPC, "--gossip", n.Gossip, "--join", n.cluster.join,
	}, n.config.Args)
	if n.config.Zone != "" {
		words = append(words, "--zone", n.config.Zone)
	}
	cmd := exec.Command(words[0], words[1:]...)
	// Variables meant for the user's real cluster must not configure this one.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HAILRING_") })
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// Running reports whether the node's process exists.
func (n *Node) Running() bool {
	p := n.process.Load()
	return p != nil && p.running()
}

// PID is the id of the node's latest process.
func (n *Node) PID() int { return n.process.Load().cmd.Process.Pid }

// Signal sends a signal, such as SIGSTOP, to the node's process.
func (n *Node) Signal(signal os.Signal) error { return n.process.Load().cmd.Process.Signal(signal) }

// Kill ends the node as a crash would, and waits until it has gone.
func (n *Node) Kill() { n.end(os.Kill) }

// Stop shuts the node down, killing it if that takes too long, and waits until
// it has gone.
func (n *Node) Stop() { n.end(syscall.SIGTERM) }

func (n *Node) end(signal os.Signal) {
	p := n.process.Load()
	if p == nil || !p.running() {
		return
	}
	p.endWanted.Store(true)
	if p.cmd.Process.Signal(signal) == nil {
		select {
		case <-p.exited:
		case <-time.After(stopTimeout):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

// ExpectRemoval says that the node is being decommissioned, so that its exit on
// hearing of it is no crash.
func (n *Node) ExpectRemoval() { n.leaving.Store(true) }

// Refusal is the line with which the node has exited in failure. It is empty if the
// node ended in any other way, such as a panic.
func (n *Node) Refusal() string {
	p := n.process.Load()
	if p == nil || p.running() || p.cmd.ProcessState.ExitCode() != 1 {
		return ""
	}
	log, _ := os.ReadFile(n.LogPath)
	if line, ok := bytes.CutPrefix(lastLine(log), []byte("hailring: ")); ok {
		return string(line)
	}
	return ""
}

// Crashed is [Cluster.Crashed] for one node.
func (n *Node) Crashed() error {
	p := n.process.Load()
	// The exit code is -1 after a signal.
	if p == nil || p.running() || p.endWanted.Load() && p.cmd.ProcessState.ExitCode() <= 0 {
		return nil
	}
	log, _ := os.ReadFile(n.LogPath)
	if n.leaving.Load() && endedByRemoval(log, p.cmd.ProcessState.Success()) {
		return nil
	}
	return fmt.Errorf("the node at %s ended (%v), having logged %.300q", n.HTTP, p.cmd.ProcessState, lastLine(log))
}

// endedByRemoval allows for lines that a node logs while it shuts down, but not for a failure then.
func endedByRemoval(log []byte, succeeded bool) bool {
	if !succeeded {
		log = lastLine(log)
	}
	return bytes.Contains(log, []byte(removalMessage))
}

func lastLine(log []byte) []byte {
	log = bytes.TrimSpace(log)
	return log[bytes.LastIndexByte(log, '\n')+1:]
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}
