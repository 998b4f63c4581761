package placement

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	defaultPartitions = 64
	maxPartitions     = 1024
	// foundersWait is how long Init waits for every --join address to answer.
	foundersWait  = 20 * time.Second
	foundersPause = 100 * time.Millisecond
)

// FoundAlone founds a cluster of this one node, unless it belongs to one already.
func (p *Peers) FoundAlone(partitions int) error {
	if p.Cache.View() != nil {
		return nil
	}
	return p.Cache.Found(context.Background(), catalog.Founding([]catalog.Node{p.Entry()}, cmp.Or(partitions, defaultPartitions), true, dispatch.Newest))
}

// Init founds a cluster of this node and all that it has found, once every
// --join address has answered. It does nothing if there is a cluster already.
// Zero partitions means the default, or any number for a cluster that exists.
func (p *Peers) Init(ctx context.Context, partitions int) error {
	if partitions < 0 || partitions > maxPartitions {
		return fault.InvalidField("partitions must be from 1 to %d, not %d", maxPartitions, partitions)
	}
	ctx, cancel := context.WithTimeout(ctx, foundersWait)
	defer cancel()
	for p.Cache.View() == nil {
		if err := p.tryFounding(ctx, cmp.Or(partitions, defaultPartitions)); err != nil && !async.Sleep(ctx, foundersPause) {
			return err
		}
	}
	if existing := p.Cache.View().Partitions; partitions != 0 && partitions != existing {
		return fault.New(fault.Conflict, "already_founded", "the cluster was founded with %d partitions, which cannot change", existing)
	}
	return nil
}

func (p *Peers) tryFounding(ctx context.Context, partitions int) error {
	// Joining anew, rather than trusting what gossip remembers, shows any
	// cluster that a peer has founded in the meantime.
	silent := slices.DeleteFunc(slices.Clone(p.Join), func(address string) bool {
		return ctx.Err() == nil && p.Gossip.Join(address) == nil || p.Gossip.Knows(address)
	})
	if len(silent) > 0 {
		if refusals := p.Gossip.Refusals(); len(refusals) > 0 {
			return fault.New(fault.Conflict, "founder_missing", "%s", strings.Join(refusals, "; "))
		}
		return fault.New(fault.Conflict, "founder_missing",
			"no node answers gossip at %s: start every node named in --join, then run init again", strings.Join(silent, ", "))
	}
	var founders []catalog.Node
	version := dispatch.Newest
	for _, m := range p.Gossip.Members() {
		if !m.Alive {
			continue
		}
		if m.Cluster != "" {
			return fault.New(fault.Unavailable, "joining", "node %s belongs to cluster %s, which this node is still trying to join", m.ID, m.Cluster)
		}
		if !p.reachable(m.ID) {
			return fault.New(fault.Conflict, "founder_missing", "node %s gossips, but does not answer at its --rpc address %s", m.ID, m.RPC)
		}
		founders, version = append(founders, rosterEntry(m)), min(version, newestOf(m))
	}

	if err := p.Cache.Found(ctx, catalog.Founding(founders, partitions, false, version)); err != nil {
		return fault.New(fault.Unavailable, "founding_failed",
			"%v; start it and run init again or, if its disk is lost, start the other nodes on empty data directories", err)
	}
	for _, n := range founders {
		if n.ID != p.Self {
			_ = p.Cache.Push(ctx, n.ID, p.Cache.View().Catalog) // gossip brings it to any that this misses
		}
	}
	return nil
}
