package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/async"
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
	*region
	rng *rand.Rand
}

// injector does a fault and undoes it, and names the nodes that it hit.
type injector func(fault, context.Context) (detail string, err error)

// Means are what a testbed must have for a kind of fault.
type Means int

// The means. Each of the first three includes those before it.
const (
	Signals Means = iota
	Firewall
	Machines // those of a Simulation
	Cables   // between two regions
)

// keepAddresses are the faults of one cluster that also suit a region, whose nodes' URLs the other must know.
var keepAddresses = []string{"freeze", "kill", "restart"}

var faults = map[string]struct {
	inject injector
	needs  Means
}{
	"kill":         {fault.kill, Signals},
	"kill-all":     {fault.killAll, Signals},
	"restart":      {fault.restart, Signals},
	"move":         {fault.move, Signals},
	"freeze":       {fault.freeze, Signals},
	"add":          {fault.add, Signals},
	"decommission": {fault.decommission, Signals},
	"wipe":         {onOneDisk(fault.wipe), Signals},
	"rollback":     {onOneDisk(fault.rollback), Signals},
	"twin":         {onOneDisk(fault.twin), Signals},
	"damage":       {onOneDisk(fault.damage), Signals},
	"partition":    {fault.partition, Firewall},
	"one-way":      {fault.oneWay, Firewall},
	"power-cut":    {fault.powerCut, Machines},
	"blackout":     {fault.blackout, Machines},
	"clock-jump":   {fault.clockJump, Machines},
	"lossy":        {fault.lossy, Machines},
	"cut":          {fault.cutLink, Cables},
	"cut-one-way":  {fault.cutOneWay, Cables},
	"kill-region":  {fault.killRegion, Cables},
	"reclaim":      {fault.reclaim, Cables},
}

// Kinds lists the kinds of fault that can be done with the given means.
func Kinds(with Means) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(kind string) bool {
		if with == Cables {
			return faults[kind].needs != Cables && !slices.Contains(keepAddresses, kind)
		}
		return faults[kind].needs > with
	})
}

// ParseKinds reads kinds of fault, separated by commas. Its error follows the name of a flag.
func ParseKinds(list string, with Means) ([]string, error) {
	kinds := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, kind := range kinds {
		if !slices.Contains(Kinds(with), kind) {
			return nil, fmt.Errorf("has no kind %q: choose from %s", kind, strings.Join(Kinds(with), ", "))
		}
	}
	if len(kinds) == 0 {
		return nil, errors.New("must name a kind of fault")
	}
	return kinds, nil
}

// NeedsFirewall reports whether a kind of fault cuts the network.
func NeedsFirewall(kind string) bool { return faults[kind].needs == Firewall }

func (f fault) victim() Node { return f.members[f.rng.IntN(len(f.members))] }

func (f fault) hold(ctx context.Context) {
	async.Sleep(ctx, between(f.rng, shortestFault, longestFault))
}

// revive looks for a crash first, since a new process would hide it.
func (r *region) revive(nodes ...Node) (detail string, err error) {
	err = r.crashed()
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

func (f fault) killAll(context.Context) (string, error) { return f.revive(f.killRunning()...) }

func (f fault) killRunning() []Node {
	nodes := f.running()
	for _, node := range nodes {
		node.Freeze() // so that all end at one instant
	}
	for _, node := range nodes {
		node.Kill()
	}
	return nodes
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
	if err := node.Move(); err != nil {
		return "", err
	}
	return f.revive(node)
}

func (f fault) freeze(ctx context.Context) (string, error) {
	node := f.victim()
	node.Freeze()
	f.hold(ctx)
	node.Thaw()
	return names(node), nil
}

// sides splits the nodes into a minority and the rest.
func (f fault) sides() (few, rest []Node) {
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

func (f fault) cut(ctx context.Context, paths []Path) error {
	err := f.bed.Cut(paths)
	if err == nil {
		async.Sleep(ctx, between(f.rng, 2*time.Second, 2*longestFault)) // long enough, at times, for gossip to give up
	}
	return cmp.Or(err, f.bed.Cut(nil))
}

func paths(from, to []Node) (all []Path) {
	for _, caller := range from {
		for _, callee := range to {
			all = append(all, Path{From: caller, To: callee})
		}
	}
	return all
}

func names(nodes ...Node) string {
	var all []string
	for _, node := range nodes {
		all = append(all, node.Name())
	}
	return strings.Join(all, ", ")
}
