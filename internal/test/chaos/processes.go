package chaos

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/chaos/netns"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// Processes is the testbed of real `hailring serve` processes. It is for one run.
type Processes struct {
	Binary string
	// From, if set, is an older binary. The run begins on it, and upgrades before the faults.
	From string
	Dir  string // exists, and gets the nodes' data and logs
	// Firewall is nil outside a namespace. The faults must then leave out those that need one.
	Firewall *netns.Firewall

	secretFile string
	cluster    *localcluster.Cluster
	hosts      int // how many addresses have been given out
}

func (p *Processes) makeSecret() (*auth.Secret, error) {
	p.secretFile = filepath.Join(p.Dir, "secret")
	if err := os.WriteFile(p.secretFile, []byte(auth.GenerateSecret()), 0o600); err != nil {
		return nil, err
	}
	return auth.LoadSecret(p.secretFile)
}

// forRegion is a testbed for another cluster with the same secret.
func (p *Processes) forRegion(name string) (*Processes, error) {
	own := &Processes{Binary: p.Binary, Dir: filepath.Join(p.Dir, name), secretFile: p.secretFile}
	return own, os.Mkdir(own.Dir, 0o700)
}

// NewNode is that of Testbed.
func (p *Processes) NewNode(stripeURL string) (Node, error) {
	if p.cluster == nil {
		p.cluster = localcluster.New(localcluster.Config{Binary: cmp.Or(p.From, p.Binary), Dir: p.Dir})
	}
	node, err := p.cluster.Define(localcluster.NodeConfig{
		Host: p.newHost(), Prefix: []string{"env", "HAILRING_STRIPE_POLL=1s", "HAILRING_WEBHOOK_ALLOW=" + ReceiverHost}, // the last release has no such flags
		Args: []string{"--stripe-key", stripetest.Key, "--stripe-url", stripeURL, "--secret-file", p.secretFile},
	})
	return process{Node: node, bed: p}, err
}

// newHost gives each node its own address, for the firewall to know it by. The
// fleet calls from 127.0.0.1, which is never cut off.
func (p *Processes) newHost() string {
	if p.Firewall == nil {
		return "127.0.0.1"
	}
	p.hosts++
	return fmt.Sprintf("127.0.%d.%d", p.hosts/200, 10+p.hosts%200)
}

// Cut is that of Testbed.
func (p *Processes) Cut(paths []Path) error {
	var rules []netns.Path
	for _, path := range paths {
		source, callee := netip.MustParseAddrPort(path.From.(process).RPC).Addr(), path.To.(process)
		rules = append(rules,
			netns.Path{From: source, To: netip.MustParseAddrPort(callee.RPC)},
			netns.Path{From: source, To: netip.MustParseAddrPort(callee.Gossip)})
	}
	return p.Firewall.Cut(rules)
}

// Listen is that of Testbed.
func (*Processes) Listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// Dial is that of Testbed.
func (*Processes) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

type process struct {
	*localcluster.Node
	bed *Processes
}

func (p process) Name() string           { return filepath.Base(p.DataDir) }
func (p process) Move() error            { return p.bed.cluster.Move(p.Node, p.bed.newHost()) }
func (p process) Disk() (vfs.FS, string) { return vfs.Default, p.DataDir }

// A signal fails only if the node has exited, which Crashed reports.
func (p process) Freeze() { _ = p.Signal(syscall.SIGSTOP) }
func (p process) Thaw()   { _ = p.Signal(syscall.SIGCONT) }
