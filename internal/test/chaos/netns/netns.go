// Package netns gives a process a network namespace of its own, and a firewall
// in it. A Firewall exists only in a namespace that nothing had used before, so
// it cannot reach the host's.
package netns

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

// marker tells the re-executed program that it is inside.
const marker = "CHAOS_IN_NAMESPACE"

// ErrUnavailable is wrapped by the error that says why there can be no namespace.
var ErrUnavailable = errors.New("network partitions are left out")

// Inside reports whether this process was started by Start.
func Inside() bool { return os.Getenv(marker) != "" }

// Start runs this program again, with the given arguments, in a new namespace.
func Start(args []string) (*exec.Cmd, error) {
	attributes, supported := newNamespace()
	if !supported || os.Geteuid() != 0 {
		return nil, fmt.Errorf("%w: they need root, on Linux", ErrUnavailable)
	}
	if _, err := exec.LookPath("nft"); err != nil {
		return nil, fmt.Errorf("%w: they need nft, from the nftables package", ErrUnavailable)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), marker+"=1"), os.Stdout, os.Stderr, attributes
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: no network namespace could be made: %w", ErrUnavailable, err)
	}
	return cmd, nil
}

// Firewall drops packets between addresses of the namespace.
type Firewall struct{}

// Open brings up loopback in the namespace that Start made.
func Open() (*Firewall, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return nil, fmt.Errorf("this network namespace is not a new one, as %s is up: unset %s", i.Name, marker)
		}
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("bringing up loopback: %w", err)
	}
	return &Firewall{}, nil
}

// Path is the traffic from one host to a port that another listens on. Cutting
// it leaves alone the connections that the other host opens, and their replies.
type Path struct {
	From netip.Addr
	To   netip.AddrPort
}

// Cut drops these paths, silently, and no others. With none it heals the network.
func (*Firewall) Cut(paths []Path) error {
	var script strings.Builder
	script.WriteString("add table ip chaos\nflush table ip chaos\n")
	// On output, a drop would show as an error in the sender.
	script.WriteString("add chain ip chaos input { type filter hook input priority 0; }\n")
	for _, p := range paths {
		fmt.Fprintf(&script, "add rule ip chaos input ip saddr %s ip daddr %s meta l4proto { tcp, udp } th dport %d drop\n", p.From, p.To.Addr(), p.To.Port())
	}
	nft := exec.Command("nft", "-f", "-")
	nft.Stdin = strings.NewReader(script.String())
	if output, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("nft: %w: %s", err, output)
	}
	return nil
}
