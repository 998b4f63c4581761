package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hashicorp/memberlist"
)

// delegate implements memberlist's callbacks. Its methods run under memberlist's
// lock, so they copy what they need and never block.
type delegate struct{ *Gossip }

type refusal struct {
	reason string
	at     time.Time
}

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return wire.Marshal(d.self)
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(_, _ int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func (d delegate) NotifyJoin(n *memberlist.Node)   { d.record(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.record(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.record(n, false) }

// NotifyAlive is the only callback that refuses an old build. NotifyMerge would refuse
// the whole merge, for as long as any peer remembered a node from before its upgrade.
func (d delegate) NotifyAlive(n *memberlist.Node) error {
	if err := d.admit(n); err != nil || d.needed == nil {
		return err
	}
	meta, _ := wire.Unmarshal[Metadata](n.Meta) // admit has read it
	newest, needed := max(1, meta.Newest), d.needed()
	d.mu.Lock()
	defer d.mu.Unlock()
	if newest >= needed || meta.Boot < d.members[meta.ID].Boot {
		return nil
	}
	return d.refuse(n.Address(), fmt.Sprintf("refused node %s at %s: the cluster is at version %d and that node's build can do only %d; upgrade it",
		meta.ID, n.Address(), needed, newest))
}

func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	for _, n := range nodes {
		if n.State != memberlist.StateAlive {
			continue
		}
		if err := d.admit(n); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gossip) record(n *memberlist.Node, alive bool) {
	meta, err := wire.Unmarshal[Metadata](n.Meta)
	if err != nil {
		return // admit has refused it
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	m := Member{Metadata: meta, Gossip: n.Address(), Alive: alive}
	if delete(g.starts, n.Name); alive {
		g.starts[n.Name] = m
	}
	// A second copy of a node's directory may have a later start, and is soon refused.
	for _, other := range g.starts {
		if other.ID == m.ID && (!m.Alive || other.Boot > m.Boot) {
			m = other
		}
	}
	old, known := g.members[m.ID]
	if m.ID == g.self.ID && m.Boot != g.self.Boot || !m.Alive && !old.Alive && m.Boot < old.Boot {
		return
	}
	g.members[m.ID] = m
	if (!known || old.Alive != m.Alive) && m.ID != g.self.ID {
		news := "node is down"
		if m.Alive {
			news = "node is up"
		}
		g.log.Info(news, "node", m.ID, "http", m.HTTP)
	}
	async.Signal(g.changed)
}

// admit refuses a node of another cluster, and says why once.
func (g *Gossip) admit(n *memberlist.Node) error {
	meta, err := wire.Unmarshal[Metadata](n.Meta)
	g.mu.Lock()
	defer g.mu.Unlock()
	var reason string
	switch {
	case err != nil:
		reason = fmt.Sprintf("refused the node gossiping at %s: %v", n.Address(), err)
	case g.foreign(meta):
		reason = fmt.Sprintf("refused node %s at %s: it belongs to cluster %s and this node to cluster %s; correct --join, or start the stray node with an empty data directory",
			meta.ID, n.Address(), meta.Cluster, g.self.Cluster)
	default:
		return nil
	}
	return g.refuse(n.Address(), reason)
}

// refuse needs mu.
func (g *Gossip) refuse(address, reason string) error {
	if g.refusals[address].reason != reason {
		g.log.Warn(reason)
	}
	g.refusals[address] = refusal{reason: reason, at: time.Now()}
	return errors.New(reason)
}

func (g *Gossip) foreign(c Metadata) bool {
	return c.Cluster != "" && g.self.Cluster != "" && c.Cluster != g.self.Cluster
}

// Refusals explains each node that was recently refused.
func (g *Gossip) Refusals() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var reasons []string
	for address, r := range g.refusals {
		if time.Since(r.at) > refusalMemory {
			delete(g.refusals, address)
			continue
		}
		reasons = append(reasons, r.reason)
	}
	slices.Sort(reasons)
	return reasons
}
