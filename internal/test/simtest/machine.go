package simtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hailring/hailring/internal/cluster/placement"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/chaos"
)

const (
	dataDir    = "/data"
	httpPort   = 8080
	rpcPort    = 7070
	gossipPort = 7946
	// stopTimeout is how long a node may take over a clean shutdown.
	stopTimeout = 10 * time.Second
)

// machine is a [chaos.Machine]. One goroutine at a time calls its methods.
type machine struct {
	simulation *Simulation
	name       string
	ip         netip.Addr
	stripeURL  string
	seed       uint64
	boots      uint64
	leaving    bool
	boot       *boot      // the latest; nil before the first start
	files      *vfs.MemFS // set as each boot ends

	clockAhead atomic.Int64
	crashPoint atomic.Pointer[crashPoint]
	diskError  atomic.Pointer[errorfs.InjectorFunc]
}

// boot stands in for a process. Goroutines cannot be killed, so those of one that has
// ended wind down with no network, and on files that nobody reads again.
type boot struct {
	machine *machine
	host    *host
	disk    *disk
	rng     *rand.Rand
	stop    context.CancelFunc

	ending sync.Once
	ended  chan struct{}
	asked  atomic.Bool // it was ended on purpose
	err    error       // why it failed, once it has ended
}

func (m *machine) Name() string                 { return m.name }
func (m *machine) URL() string                  { return "http://" + m.address(httpPort).String() }
func (m *machine) Disk() (vfs.FS, string)       { return m.files, dataDir }
func (m *machine) ExpectRemoval()               { m.leaving = true }
func (m *machine) SetClock(ahead time.Duration) { m.clockAhead.Store(int64(ahead)) }
func (m *machine) Running() bool                { return m.boot != nil && m.boot.running() }
func (m *machine) Freeze()                      { m.setFrozen(true) }
func (m *machine) Thaw()                        { m.setFrozen(false) }

func (m *machine) address(port uint16) netip.AddrPort { return netip.AddrPortFrom(m.ip, port) }

func (m *machine) setFrozen(frozen bool) {
	h := m.boot.host
	h.change(func() { h.frozen = frozen && !h.ended })
}

func (m *machine) Move() error {
	m.ip = m.simulation.newAddress()
	return nil
}

func (m *machine) Start() error {
	if m.Running() {
		return fmt.Errorf("%s is already running", m.name)
	}
	m.boots++
	ctx, stop := context.WithCancel(context.Background())
	b := &boot{machine: m, host: m.simulation.network.attach(m.ip), rng: rand.New(rand.NewPCG(m.seed, m.boots)), stop: stop, ended: make(chan struct{})}
	b.disk = newDisk(m.files, b.beforeDisk)
	m.boot = b
	config, opened := m.config(b), make(chan struct{})
	go func() {
		n, err := node.Open(config)
		close(opened)
		if err == nil {
			err = n.Run(ctx)
		}
		b.end(err, false, func() *vfs.MemFS { return b.disk.files })
	}()
	select { // so that new nodes draw their ids in order
	case <-opened:
	case <-b.ended:
	}
	return nil
}

func (m *machine) config(b *boot) node.Config {
	var join []string
	for _, other := range m.simulation.machines {
		join = append(join, other.address(gossipPort).String())
	}
	return node.Config{
		DataDir: dataDir, HTTP: m.address(httpPort).String(), RPC: m.address(rpcPort).String(), Gossip: m.address(gossipPort).String(), Join: join,
		StripeKey: stripetest.Key, StripeURL: m.stripeURL, StripePoll: time.Second,
		Limits: admission.DefaultLimits(), Version: "simulated", Log: b.logger(),
		WebhookAllow: []string{chaos.ReceiverHost},
		Env: node.Environment{
			FS: b.disk, Fatal: b.fatal, Listen: b.host.listen, Dial: b.host.dial, Gossip: b.host.openGossip(m.address(gossipPort)),
			WallClock:  func() time.Time { return time.Now().Add(time.Duration(m.clockAhead.Load())) },
			LogEntries: m.simulation.logEntries,
		},
	}
}

func (m *machine) Stop() {
	if !m.Running() {
		return
	}
	m.boot.asked.Store(true)
	m.boot.stop()
	select {
	case <-m.boot.ended:
	case <-time.After(stopTimeout):
		m.boot.crash(fmt.Errorf("it was still shutting down after %v", stopTimeout), false, 100)
	}
}

func (m *machine) Kill() {
	if m.Running() {
		m.boot.asked.Store(true)
		m.boot.crash(nil, false, 100)
	}
}

func (m *machine) CutPower(keepPercent int) {
	if m.Running() {
		m.boot.cutPower(keepPercent)
	}
}

func (m *machine) CutPowerAt(work chaos.DiskWork, n, keepPercent int) {
	m.crashPoint.Store(&crashPoint{work: work, left: n, keepPercent: keepPercent})
}

func (m *machine) Crashed() error {
	if m.boot == nil || m.Running() {
		return nil
	}
	switch err := m.boot.err; {
	case err == nil && m.boot.asked.Load(), m.leaving && (err == nil || errors.Is(err, placement.ErrRemoved)):
		return nil
	case err == nil:
		return fmt.Errorf("%s ended unasked", m.name)
	default:
		return fmt.Errorf("%s ended: %w", m.name, err)
	}
}

func (m *machine) Refusal() string {
	if m.boot == nil || m.Running() || m.boot.err == nil {
		return ""
	}
	return m.boot.err.Error()
}

func (b *boot) running() bool {
	select {
	case <-b.ended:
		return false
	default:
		return true
	}
}

// end silences the node before it takes its files, so that nothing is acknowledged which they lack.
func (b *boot) end(err error, dark bool, files func() *vfs.MemFS) {
	b.ending.Do(func() {
		b.logger().Info("ended", "error", err, "power_cut", dark)
		b.host.end(dark)
		b.err, b.machine.files = err, files()
		b.machine.crashPoint.Store(nil)
		b.stop()
		close(b.ended)
	})
}

func (b *boot) crash(err error, dark bool, keepPercent int) {
	b.end(err, dark, func() *vfs.MemFS { return b.disk.crash(keepPercent, b.rng) })
}

func (b *boot) cutPower(keepPercent int) {
	b.asked.Store(true)
	b.crash(nil, true, keepPercent)
}

// fatal stands in for the exit of the process, so it never returns.
func (b *boot) fatal(err error) {
	b.crash(err, false, 100)
	select {}
}

func (b *boot) beforeDisk(op errorfs.Op) error {
	if !b.running() {
		return nil
	}
	if point := b.machine.crashPoint.Load(); point != nil && point.reachedBy(op) {
		yield()
		b.cutPower(point.keepPercent)
	}
	if inject := b.machine.diskError.Load(); inject != nil {
		return (*inject)(op)
	}
	return nil
}

func (b *boot) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, nil)).With("at", b.machine.name)
}

// Write passes on the log of a boot that has not ended.
func (b *boot) Write(line []byte) (int, error) {
	if !b.running() {
		return len(line), nil
	}
	return b.machine.simulation.log.Write(line)
}
