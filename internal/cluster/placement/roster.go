package placement

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/membership"
	"github.com/hailring/hailring/ring"
)

const (
	rosterPause   = 250 * time.Millisecond
	changeTimeout = 5 * time.Second
)

// KeepRoster enrols new nodes, replaces dead ones, removes emptied ones and raises
// the cluster's version, whenever this node leads the catalog's partition, until ctx ends.
func (p *Placer) KeepRoster(ctx context.Context) {
	p.host.Lead(ctx, func(ctx context.Context, partition int) {
		// Each leader starts its own count: a node back from a partition has seen
		// all the others dead for as long as it was cut off.
		deadSince := map[string]time.Time{}
		for partition == catalog.Partition && async.Sleep(ctx, rosterPause) {
			view, members := p.Cache.View(), p.Gossip.Members()
			p.enrol(ctx, view, members)
			p.replaceDead(ctx, view, members, deadSince)
			p.removeEmptied(ctx, view)
			p.upgrade(ctx, view, members)
		}
	})
}

func (p *Placer) enrol(ctx context.Context, view *catalog.View, members []membership.Member) {
	for _, m := range members {
		known, _ := view.Node(m.ID)
		entry := rosterEntry(m)
		entry.State = known.State
		if m.Alive && m.Cluster == view.Cluster && newestOf(m) >= view.ClusterVersion() && known != entry && known.State != catalog.Removed && p.reachable(m.ID) {
			p.change(ctx, catalog.Change{Enrol: &entry}, "node enrolled", slog.String("node", m.ID))
		}
	}
}

func (p *Placer) replaceDead(ctx context.Context, view *catalog.View, members []membership.Member, deadSince map[string]time.Time) {
	var overdue string
	working := 0
	for _, n := range view.Nodes {
		gossips := slices.ContainsFunc(members, func(m membership.Member) bool { return m.ID == n.ID && m.Alive })
		switch since, dead := deadSince[n.ID]; {
		case n.State != catalog.Active:
			delete(deadSince, n.ID)
		case gossips || p.reachable(n.ID):
			delete(deadSince, n.ID)
			working++
		case !dead:
			deadSince[n.ID] = time.Now()
		case time.Since(since) >= settings.Seconds(view.Settings.ReplaceAfterS):
			overdue = n.ID
		}
	}
	if overdue != "" && working >= ring.Copies {
		p.change(ctx, catalog.Change{Retire: overdue}, "replacing a dead node", slog.String("node", overdue))
	}
}

// removeEmptied needs an answer from every partition's leader: a group without one
// may depend on the leaving node to regain its quorum.
func (p *Placer) removeEmptied(ctx context.Context, view *catalog.View) {
	var groups []replica.Group
	for _, n := range view.Nodes {
		if n.State != catalog.Leaving {
			continue
		}
		if groups == nil {
			groups = p.survey(ctx, view)
		}
		needed := slices.ContainsFunc(groups, func(g replica.Group) bool {
			_, holds := progressOf(g, n.ID)
			return holds || g.Leader == ""
		})
		if !needed {
			p.change(ctx, catalog.Change{Remove: n.ID}, "node removed", slog.String("node", n.ID))
		}
	}
}

func (p *Placer) change(ctx context.Context, change catalog.Change, event string, subject slog.Attr) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if _, err := p.editor.Change(ctx, change); err == nil { // otherwise the next pass tries again
		p.Log.Info(event, subject)
	}
}
