// Package simtest is a testbed for package chaos that runs whole nodes in one
// process, on a network and disks in memory. Inside a testing/synctest bubble their
// time is virtual too, so a run costs only the CPU that the nodes use.
//
// Virtual time moves only when every goroutine waits for a channel, a timer or a
// WaitGroup. One that waits for a mutex stops it, so a node must not hold a mutex
// while it waits for a peer, and the disks here take no time.
package simtest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/test/chaos"
)

// shortLog makes a node that was down for a moment need snapshots.
const shortLog = 16

// Simulation is a [chaos.Simulation]. It is for one run.
type Simulation struct {
	network    *network
	outside    *host  // the clients' and Stripe's
	ports      uint16 // how many Listen has opened there
	log        io.Writer
	rng        *rand.Rand
	logEntries uint64
	machines   []*machine
	addresses  int // how many have been given out
}

// New is a simulation with no nodes yet. They all write to log.
func New(seed uint64, log io.Writer) *Simulation {
	s := &Simulation{network: newNetwork(seed), log: log, rng: rand.New(rand.NewPCG(seed, 2))}
	s.outside = s.network.attach(outsideIP)
	if s.rng.IntN(4) > 0 {
		s.logEntries = shortLog
	}
	return s
}

// NewNode is that of [chaos.Testbed].
func (s *Simulation) NewNode(stripeURL string) (chaos.Node, error) {
	m := &machine{
		simulation: s, name: fmt.Sprint("node", len(s.machines)+1), ip: s.newAddress(), stripeURL: stripeURL,
		seed: s.rng.Uint64(), files: vfs.NewCrashableMem(),
	}
	s.machines = append(s.machines, m)
	return m, nil
}

// newAddress is on loopback, where a node needs no secret. No real socket is ever opened.
func (s *Simulation) newAddress() netip.Addr {
	s.addresses++
	return netip.AddrFrom4([4]byte{127, 1, byte(s.addresses >> 8), byte(s.addresses)})
}

// Cut is that of [chaos.Testbed]. Half of all cuts also reset the connections that they cross. The
// other side then elects at once, while the old leader still believes that it leads.
func (s *Simulation) Cut(paths []chaos.Path) error {
	cuts := map[route]bool{}
	for _, p := range paths {
		cuts[route{p.From.(*machine).ip, p.To.(*machine).ip}] = true
	}
	s.network.cut(cuts, s.rng.IntN(2) == 0)
	return nil
}

// Degrade is that of [chaos.Simulation].
func (s *Simulation) Degrade(on bool) { s.network.change(func() { s.network.degraded = on }) }

// Listen is that of [chaos.Testbed].
func (s *Simulation) Listen() (net.Listener, error) {
	s.ports++
	return s.outside.listen("tcp", netip.AddrPortFrom(outsideIP, httpPort+s.ports).String())
}

// Dial is that of [chaos.Testbed].
func (s *Simulation) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return s.outside.dial(ctx, network, address)
}
