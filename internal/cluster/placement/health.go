package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

var surveyMethod = rpc.Method{Name: "placement.survey", Lane: rpc.Control}

func (p *Placer) serveSurvey(ctx context.Context, _ string, _ []byte) ([]byte, error) {
	groups, err := p.host.Led(ctx)
	return wire.Marshal(groups), err
}

// callNode calls a method on any node, this one included.
func callNode[Reply any](ctx context.Context, p *Placer, node string, m rpc.Method, serve rpc.Handler, request []byte) (reply Reply, err error) {
	var data []byte
	if node == p.Self {
		data, err = serve(ctx, node, request)
	} else {
		data, err = p.Transport.Call(ctx, node, m, request)
	}
	if err != nil {
		return reply, err
	}
	return wire.Unmarshal[Reply](data)
}

// askNodes gives the nodes' answers in their order, and the zero value for one that is silent.
func askNodes[Reply any](ctx context.Context, p *Placer, nodes []string, m rpc.Method, serve rpc.Handler) []Reply {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answers := make([]Reply, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { answers[i], _ = callNode[Reply](ctx, p, node, m, serve, nil) })
	}
	asking.Wait()
	return answers
}

// survey asks every node for the groups that it leads. A partition whose leader
// did not answer has an empty Leader.
func (p *Placer) survey(ctx context.Context, view *catalog.View) []replica.Group {
	answers := askNodes[[]replica.Group](ctx, p, view.Members, surveyMethod, p.serveSurvey)
	groups := make([]replica.Group, view.Partitions)
	for _, g := range slices.Concat(answers...) {
		if g.Partition >= 0 && g.Partition < len(groups) && g.Term > groups[g.Partition].Term {
			groups[g.Partition] = g
		}
	}
	return groups
}

// InMajority is nil if this node reaches most of the active roster.
func (p *Placer) InMajority() error {
	var active, reached int
	for _, n := range p.Cache.View().Nodes {
		if n.State == catalog.Active {
			active++
			if p.reachable(n.ID) {
				reached++
			}
		}
	}
	if 2*reached <= active {
		return fault.New(fault.Unavailable, "minority", "this node reaches only %d of the cluster's %d nodes", reached, active)
	}
	return nil
}

// Unfounded describes the nodes that have found each other, before there is a cluster.
func (p *Peers) Unfounded() client.Cluster {
	status := client.Cluster{NodeID: p.Self, Nodes: []client.Node{}, Partitions: []client.Partition{}}
	for _, m := range p.Gossip.Members() {
		status.Nodes = append(status.Nodes, client.Node{ID: m.ID, HTTP: m.HTTP, Zone: m.Zone, State: aliveOrDead(m.Alive), Version: int(newestOf(m))})
	}
	status.Problems = append([]string{"no cluster has been founded: run hailring init"}, p.Gossip.Refusals()...)
	return status
}

// Status describes the cluster as its leaders see it now.
func (p *Placer) Status(ctx context.Context) client.Cluster {
	view := p.Cache.View()
	status := client.Cluster{ClusterID: view.Cluster, NodeID: p.Self, Version: int(p.Cache.Version())}
	var leaderless, atRisk, moving int
	var found []findings
	var asking sync.WaitGroup
	asking.Go(func() { found = askNodes[findings](ctx, p, view.Members, findingsMethod, p.serveFindings) })
	groups := p.survey(ctx, view)
	asking.Wait()
	for id, g := range groups {
		partition := p.describe(id, g, view.Ring.Replicas(id))
		status.Partitions = append(status.Partitions, partition)
		switch {
		case partition.Leader == "":
			leaderless++
		case partition.AtRisk:
			atRisk++
		}
		if partition.Moving {
			moving++
		}
	}

	problems := []string{}
	report := func(count int, what string) {
		if count > 0 {
			problems = append(problems, fmt.Sprintf("%d of %d partitions %s", count, view.Partitions, what))
		}
	}
	report(leaderless, "have no leader that this node can reach, and take no writes; if two of their disks are lost, run hailring recover")
	report(atRisk, "have a replica down or behind; another failure would stop them")
	report(moving, "are moving")
	if active := len(view.Ring.Replicas(0)); !view.Dev && active < ring.Copies {
		problems = append(problems, fmt.Sprintf("writes begin at %d nodes and there are %d: start more with --join", ring.Copies, active))
	}
	var nodeProblems []string
	refused := refusedNodes(found)
	status.Nodes, nodeProblems = p.describeNodes(view, status.Partitions, refused)
	problems = append(problems, addHalted(status.Partitions, view.Members, found)...)
	problems = append(problems, nodeProblems...)
	problems = append(problems, clockProblems(groups)...)
	status.Healthy = len(problems) == 0
	problems = append(problems, secondCopies(status.Nodes, refused)...) // refused nodes do not make this cluster unhealthy
	status.Problems = append(problems, p.Gossip.Refusals()...)
	return status
}

func clockProblems(groups []replica.Group) (problems []string) {
	for _, g := range groups {
		for _, m := range g.Members {
			if m.ClockWrong {
				problems = append(problems, fmt.Sprintf("node %s has a clock far from most nodes', and cannot lead: set it", m.Node))
			}
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

func (p *Placer) describe(id int, g replica.Group, target []string) client.Partition {
	partition := client.Partition{ID: id, Leader: g.Leader, Target: target}
	if g.Leader == "" {
		partition.Replicas, partition.AtRisk = target, true
		return partition
	}
	partition.Moving = !matchesTarget(g, target)
	for _, m := range g.Members {
		partition.Replicas = append(partition.Replicas, m.Node)
		partition.AtRisk = partition.AtRisk || !m.Learner && (!m.Current || !p.reachable(m.Node))
	}
	rank := func(node string) uint { return uint(slices.Index(target, node)) } // nodes outside the target sort last
	slices.SortStableFunc(partition.Replicas, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return partition
}

func matchesTarget(g replica.Group, target []string) bool {
	return len(g.Members) == len(target) &&
		!slices.ContainsFunc(g.Members, func(m replica.Progress) bool { return m.Learner || !slices.Contains(target, m.Node) })
}

func (p *Placer) describeNodes(view *catalog.View, partitions []client.Partition, refused map[string]lineage.Refusal) (nodes []client.Node, problems []string) {
	roster, newest := slices.Clone(view.Nodes), map[string]int{}
	for _, m := range p.Gossip.Members() {
		newest[m.ID] = int(newestOf(m))
		switch i := slices.IndexFunc(roster, func(n catalog.Node) bool { return n.ID == m.ID }); {
		case i >= 0:
			roster[i].HTTP = m.HTTP
		case m.Alive:
			roster = append(roster, rosterEntry(m))
			problems = append(problems, fmt.Sprintf("node %s is joining", m.ID))
		}
	}
	for _, n := range roster {
		if n.State == catalog.Removed {
			continue
		}
		node := client.Node{ID: n.ID, HTTP: n.HTTP, Zone: n.Zone, State: aliveOrDead(p.reachable(n.ID)), Version: newest[n.ID]}
		for _, partition := range partitions {
			if slices.Contains(partition.Replicas, n.ID) {
				node.Replicas++
			}
			if partition.Leader == n.ID {
				node.Leaders++
			}
		}
		switch {
		case n.State == catalog.Leaving:
			node.State = "leaving"
			problems = append(problems, fmt.Sprintf("node %s is leaving; replicas left on it: %d", n.ID, node.Replicas))
		case node.State == "dead" && refused[n.ID].Node != "":
			problems = append(problems, fmt.Sprintf("node %s was refused, since its data directory is an old copy: start it on an empty one, and decommission %[1]s", n.ID))
		case node.State == "dead":
			problems = append(problems, fmt.Sprintf("node %s is down: start it again or, if its data is gone, decommission it", n.ID))
		}
		nodes = append(nodes, node)
	}
	return nodes, problems
}

func aliveOrDead(alive bool) string {
	if alive {
		return "alive"
	}
	return "dead"
}
