package recovery

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
)

const surveyTimeout = 5 * time.Second

// inventory is what one node has.
type inventory struct {
	Replicas []replica.Replica `cbor:"1,keyasint,omitempty"`
	Sealed   []int             `cbor:"2,keyasint,omitempty"`
	Running  bool              `cbor:"3,keyasint,omitempty"`
	// Reaches lists the nodes in the roster that it has a connection to.
	Reaches []string `cbor:"4,keyasint,omitempty"`
}

func (s *Service) serveInventory(ctx context.Context, _ struct{}) (inventory, error) {
	replicas, err := s.Host.Replicas(ctx)
	reaches := slices.DeleteFunc(slices.Clone(s.Router.Nodes()), func(node string) bool { return !s.Router.Reachable(node) })
	return inventory{Replicas: replicas, Sealed: s.Machines.Sealed(), Running: s.running.Load(), Reaches: reaches}, err
}

// survey is the cluster as its running nodes describe it.
type survey struct {
	view    *catalog.View
	answers map[string]inventory // by node
	alive   []catalog.Node       // those that answered, and that gossip knows
	// silent are the nodes that gave no answer, though some sign of life.
	silent []string
}

// survey asks gossip's members too, since a node cannot be enrolled while the catalog has no leader.
func (s *Service) survey(ctx context.Context) survey {
	found := survey{view: s.Peers.Cache.View(), answers: map[string]inventory{}}
	var gossiping []catalog.Node
	var heard []string
	for _, m := range s.Peers.Gossip.Members() {
		if known, _ := found.view.Node(m.ID); m.Alive && known.State != catalog.Removed {
			gossiping = append(gossiping, catalog.Node{ID: m.ID, Zone: m.Zone, Gossip: m.Gossip, RPC: m.RPC, HTTP: m.HTTP})
			heard = append(heard, m.ID)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range distinct(slices.Concat(heard, found.view.Members)) {
		asking.Go(func() {
			if answer, err := s.inventory(ctx, node, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				found.answers[node], heard = answer, append(heard, answer.Reaches...)
			}
		})
	}
	asking.Wait()
	found.alive = slices.DeleteFunc(gossiping, func(n catalog.Node) bool { return !found.answered(n.ID) })
	found.silent = slices.DeleteFunc(distinct(heard), found.answered)
	return found
}

func (s survey) answered(node string) bool {
	_, ok := s.answers[node]
	return ok
}

// located is a replica and its node.
type located struct {
	replica.Replica
	node string
}

// replicas lists a partition's, the one with the most recent log first.
func (s survey) replicas(p int) (replicas []located) {
	for node, answer := range s.answers {
		if i := slices.IndexFunc(answer.Replicas, func(r replica.Replica) bool { return r.Partition == p }); i >= 0 {
			replicas = append(replicas, located{answer.Replicas[i], node})
		}
	}
	slices.SortFunc(replicas, func(a, b located) int {
		return cmp.Or(cmp.Compare(b.LastTerm, a.LastTerm), cmp.Compare(b.LastIndex, a.LastIndex), cmp.Compare(a.node, b.node))
	})
	return replicas
}

func (r located) haltedBy(cause replica.HaltCause) bool {
	return r.Halted != nil && r.Halted.Cause == cause
}

func (r located) voters() (nodes []string) {
	for _, m := range r.Members {
		if !m.Learner {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

func (r located) hasAny(nodes []string) bool {
	return slices.ContainsFunc(r.Members, func(m replica.Member) bool { return slices.Contains(nodes, m.Node) })
}

// quorum reports whether a majority of a partition's voters is running, and gives its leader, if it has one.
func quorum(replicas []located) (working bool, leader *located) {
	running := slices.DeleteFunc(slices.Clone(replicas), func(r located) bool { return r.Halted != nil })
	for i, r := range running {
		voters := r.voters()
		up := slices.DeleteFunc(slices.Clone(running), func(other located) bool { return !slices.Contains(voters, other.node) })
		// Only a leader, or else the most recent log, is sure to know who the voters are.
		if leads := r.Leader == r.node; 2*len(up) > len(voters) && (leads || i == 0) {
			if working = true; leads {
				return true, &r
			}
		}
	}
	return working, nil
}

func distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
