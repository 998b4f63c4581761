package chaos

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/chaos/netns"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// A fault lasts from less than an election to several of them.
const (
	shortestFault = 500 * time.Millisecond
	longestFault  = 4 * time.Second
)

// skipped is the detail of a fault that the cluster's state did not allow.
const skipped = ""

// fault is one injection of a fault into a run.
type fault struct {
	*run
	rng *rand.Rand
}

// Each fault undoes itself before it returns, and names the nodes that it hit.
var faults = map[string]func(fault, context.Context) (detail string, err error){
	"kill":         fault.kill,
	"kill-all":     fault.killAll,
	"restart":      fault.restart,
	"move":         fault.move,
	"freeze":       fault.freeze,
	"partition":    fault.partition,
	"one-way":      fault.oneWay,
	"add":          fault.add,
	"decommission": fault.decommission,
	"wipe":         fault.wipe,
}

// Kinds lists the kinds of fault.
func Kinds() []string { return slices.Sorted(maps.Keys(faults)) }

// NeedsFirewall reports whether a kind of fault cuts the network.
func NeedsFirewall(kind string) bool { return kind == "partition" || kind == "one-way" }

func (f fault) victim() *localcluster.Node { return f.members[f.rng.IntN(len(f.members))] }

func (f fault) hold(ctx context.Context) {
	async.Sleep(ctx, between(f.rng, shortestFault, longestFault))
}

// revive looks for a crash first, since a new process would hide it.
func (f fault) revive(nodes ...*localcluster.Node) (detail string, err error) {
	err = f.cluster.Crashed()
	for _, node := range nodes {
		if err == nil {
			err = node.Start()
		}
	}
	return names(nodes...), err
}

func (f fault) kill(ctx context.Context) (string, error) {
	node := f.victim()
	node.Kill()
	f.hold(ctx)
	return f.revive(node)
}

func (f fault) killAll(context.Context) (string, error) {
	nodes := f.running()
	for _, node := range nodes {
		_ = node.Signal(syscall.SIGSTOP) // so that all end at one instant; one may just have left
	}
	for _, node := range nodes {
		node.Kill()
	}
	return f.revive(nodes...)
}

func (f fault) restart(context.Context) (string, error) {
	node := f.victim()
	node.Stop()
	return f.revive(node)
}

func (f fault) move(ctx context.Context) (string, error) {
	node := f.victim()
	node.Kill()
	f.hold(ctx)
	if err := f.cluster.Move(node, f.newHost()); err != nil {
		return "", err
	}
	return f.revive(node)
}

func (f fault) freeze(ctx context.Context) (string, error) {
	node := f.victim()
	if err := node.Signal(syscall.SIGSTOP); err != nil {
		return "", err
	}
	f.hold(ctx)
	return names(node), node.Signal(syscall.SIGCONT)
}

// sides splits the nodes into a minority and the rest.
func (f fault) sides() (few, rest []*localcluster.Node) {
	nodes := f.running()
	f.rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	size := 1 + f.rng.IntN(max(1, (len(nodes)-1)/2))
	return nodes[:size], nodes[size:]
}

func (f fault) partition(ctx context.Context) (string, error) {
	few, rest := f.sides()
	return names(few...) + " cut off", f.cut(ctx, append(paths(few, rest), paths(rest, few)...))
}

func (f fault) oneWay(ctx context.Context) (string, error) {
	from, to := f.sides()
	if f.rng.IntN(2) == 0 {
		from, to = to, from
	}
	return names(from...) + " cannot call " + names(to...), f.cut(ctx, paths(from, to))
}

func (f fault) cut(ctx context.Context, paths []netns.Path) error {
	err := f.Firewall.Cut(paths)
	if err == nil {
		async.Sleep(ctx, between(f.rng, 2*time.Second, 2*longestFault)) // long enough, at times, for gossip to give up
	}
	return cmp.Or(err, f.Firewall.Cut(nil))
}

func paths(from, to []*localcluster.Node) (all []netns.Path) {
	for _, caller := range from {
		source := netip.MustParseAddrPort(caller.RPC).Addr()
		for _, callee := range to {
			all = append(all,
				netns.Path{From: source, To: netip.MustParseAddrPort(callee.RPC)},
				netns.Path{From: source, To: netip.MustParseAddrPort(callee.Gossip)})
		}
	}
	return all
}

// names are those of the nodes' logs.
func names(nodes ...*localcluster.Node) string {
	var all []string
	for _, node := range nodes {
		all = append(all, filepath.Base(node.DataDir))
	}
	return strings.Join(all, ", ")
}
