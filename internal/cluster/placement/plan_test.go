package placement

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/cluster/replica"
)

// carryOut does to a group what its leader would, with every live replica caught up at once.
func carryOut(g *replica.Group, change replica.Change) {
	i := slices.IndexFunc(g.Members, func(m replica.Progress) bool { return m.Node == change.Node })
	switch change.Action {
	case replica.AddLearner:
		g.Members = append(g.Members, replica.Progress{Node: change.Node, Learner: true, Current: true})
	case replica.Promote, replica.Demote:
		g.Members[i].Learner = change.Action == replica.Demote
	case replica.RemoveLearner:
		g.Members = slices.Delete(g.Members, i, i+1)
	case replica.HandOver:
		g.Leader = change.Node
	}
}

func workingVoters(g replica.Group) (working, all int) {
	for _, m := range g.Members {
		if !m.Learner {
			all++
			if m.Current {
				working++
			}
		}
	}
	return working, all
}

func TestGroupsReachTheirTargetWithoutLosingCopies(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	nodes := []string{"a", "b", "c", "d", "e", "f"}
	pick := func() []string {
		rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		return slices.Clone(nodes[:3])
	}
	for range 2000 {
		start, target, dead := pick(), pick(), []string{"", nodes[rng.IntN(len(nodes))]}[rng.IntN(2)]
		if start[0] == dead {
			continue
		}
		g := replica.Group{Leader: start[0]}
		for _, node := range start {
			g.Members = append(g.Members, replica.Progress{Node: node, Current: node != dead})
		}
		for steps := 0; ; steps++ {
			before, _ := workingVoters(g)
			change, due := nextChange(g, target, func(node string) bool { return node != dead })
			if !due {
				break
			}
			carryOut(&g, change)
			working, all := workingVoters(g)
			if leader, _ := progressOf(g, g.Leader); 2*working <= all || working < min(before, 3) || !leader.Current || leader.Learner || steps > 16 {
				t.Fatalf("from %v to %v with %q dead: step %d, %+v, left %+v", start, target, dead, steps, change, g)
			}
		}
		if !slices.Contains(target, dead) && (!matchesTarget(g, target) || g.Leader != target[0]) {
			t.Fatalf("from %v to %v with %q dead: stopped at %+v", start, target, dead, g)
		}
	}
}

func TestAbstainingOwnerIsNotHandedTheLeadership(t *testing.T) {
	g := replica.Group{Leader: "b", Members: []replica.Progress{
		{Node: "a", Current: true, Abstains: true}, {Node: "b", Current: true}, {Node: "c", Current: true},
	}}
	if change, due := nextChange(g, []string{"a", "b", "c"}, func(string) bool { return true }); due {
		t.Fatalf("got %+v", change)
	}
}

func TestHandOversBackOffAndRecover(t *testing.T) {
	var (
		b       backOff
		allowed []int
		start   = time.Now()
	)
	at := func(s int) bool { return b.allow(start.Add(time.Duration(s) * time.Second)) }
	for s := range 40 {
		if at(s) {
			allowed = append(allowed, s)
		}
	}
	if want := []int{0, 1, 3, 7, 15, 31}; !slices.Equal(allowed, want) {
		t.Errorf("allowed at %v s, want %v", allowed, want)
	}
	if !at(600) || !at(601) {
		t.Error("a quiet spell did not reset the wait")
	}
}
