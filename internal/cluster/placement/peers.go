// Package placement founds a cluster, keeps its roster in step with gossip, and
// moves each partition's replicas toward the ring.
package placement

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/membership"
	"github.com/hailring/hailring/rpc"
)

const (
	seekEvery = 5 * time.Second
	// A new node looks for its peers more often at first.
	firstSeekAfter = 100 * time.Millisecond
	callTimeout    = time.Second
)

// ErrRemoved means that the roster holds this node's tombstone.
var ErrRemoved = errors.New("this node has been removed from its cluster: to use the machine again, start it with an empty data directory")

// Peers is a node's contact with the others, which works before there is a cluster.
type Peers struct {
	Self      string
	Join      []string // gossip addresses
	Gossip    *membership.Gossip
	Transport *rpc.Transport
	Cache     *catalog.Cache
	Witness   *lineage.Witness
	Log       *slog.Logger
}

// Run looks for missing nodes, tells the transport where they are, and takes
// the catalog from whoever has a newer one. It returns ErrRemoved, or nil when
// ctx ends.
func (p *Peers) Run(ctx context.Context) error {
	addresses := map[string]string{}
	seek, pause := time.After(0), firstSeekAfter
	for {
		view, members := p.Cache.View(), p.Gossip.Members()
		newCatalog := p.Cache.Joined()
		if view != nil {
			newCatalog = view.Superseded
			if self, _ := view.Node(p.Self); self.State == catalog.Removed {
				return ErrRemoved
			}
			p.Gossip.Announce(view.Cluster, view.Version)
		}
		p.connect(view, members, addresses)
		p.catchUp(ctx, view, members)

		select {
		case <-ctx.Done():
			return nil
		case <-newCatalog:
		case <-p.Gossip.Changed():
		case <-seek:
			p.Gossip.Seek(p.gossipAddresses(view))
			seek, pause = time.After(pause), min(2*pause, seekEvery)
		}
	}
}

// connect gives the transport each address once, so that it never overrides a
// newer one which the transport has from the peer itself.
func (p *Peers) connect(view *catalog.View, members []membership.Member, given map[string]string) {
	latest := map[string]string{}
	alive := map[string]bool{}
	for _, m := range members {
		latest[m.ID], alive[m.ID] = m.RPC, m.Alive
	}
	if view != nil {
		for _, n := range view.Nodes {
			if n.State == catalog.Removed && !alive[n.ID] {
				p.Transport.RemovePeer(n.ID)
				delete(latest, n.ID)
			} else if latest[n.ID] == "" {
				latest[n.ID] = n.RPC
			}
		}
	}
	for id, address := range latest {
		if id != p.Self && given[id] != address {
			p.Transport.SetPeer(id, address)
			given[id] = address
		}
	}
}

func (p *Peers) catchUp(ctx context.Context, view *catalog.View, members []membership.Member) {
	for _, m := range members {
		if m.ID == p.Self || !m.Alive || m.Cluster == "" || view != nil && m.Version <= view.Version {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		err := p.Cache.Fetch(ctx, m.ID)
		cancel()
		if err == nil {
			return
		}
	}
}

func (p *Peers) gossipAddresses(view *catalog.View) []string {
	addresses := slices.Clone(p.Join)
	if view != nil {
		for _, n := range view.Nodes {
			if n.State != catalog.Removed && n.ID != p.Self {
				addresses = append(addresses, n.Gossip)
			}
		}
	}
	return addresses
}

func (p *Peers) reachable(node string) bool { return node == p.Self || p.Transport.Reachable(node) }

// Entry is this node as the roster should have it.
func (p *Peers) Entry() catalog.Node {
	members := p.Gossip.Members()
	return rosterEntry(members[slices.IndexFunc(members, func(m membership.Member) bool { return m.ID == p.Self })])
}

func rosterEntry(m membership.Member) catalog.Node {
	return catalog.Node{ID: m.ID, Zone: m.Zone, Gossip: m.Gossip, RPC: m.RPC, HTTP: m.HTTP}
}
