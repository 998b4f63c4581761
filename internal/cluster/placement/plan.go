package placement

import (
	"slices"

	"github.com/hailring/hailring/internal/cluster/replica"
)

// nextChange is the one step that takes a group toward its target, whose first
// node is the owner. It never leaves fewer working copies than there were.
func nextChange(g replica.Group, target []string, reachable func(node string) bool) (replica.Change, bool) {
	var voters, surplus []replica.Progress
	for _, m := range g.Members {
		wanted := slices.Contains(target, m.Node)
		if m.Learner && !wanted {
			return replica.Change{Action: replica.RemoveLearner, Node: m.Node}, true
		}
		if !m.Learner {
			voters = append(voters, m)
			if !wanted {
				surplus = append(surplus, m)
			}
		}
	}
	if len(voters) > len(target) {
		if change, ok := demoteSurplus(g, target, voters, surplus); ok {
			return change, true
		}
	}
	for _, node := range target {
		switch m, present := progressOf(g, node); {
		case !present && reachable(node):
			return replica.Change{Action: replica.AddLearner, Node: node}, true
		case m.Learner && m.Current:
			return replica.Change{Action: replica.Promote, Node: node}, true
		}
	}
	if owner, _ := progressOf(g, target[0]); canLead(g, owner) {
		return replica.Change{Action: replica.HandOver, Node: owner.Node}, true
	}
	return replica.Change{}, false
}

// demoteSurplus drops a surplus voter: one that is not working, or else a working one if
// every other voter works too. The leader goes last, after handing over.
func demoteSurplus(g replica.Group, target []string, voters, surplus []replica.Progress) (replica.Change, bool) {
	lagging := func(m replica.Progress) bool { return !m.Current }
	if i := slices.IndexFunc(surplus, lagging); i >= 0 {
		return replica.Change{Action: replica.Demote, Node: surplus[i].Node}, true
	}
	if slices.ContainsFunc(voters, lagging) {
		return replica.Change{}, false
	}
	if i := slices.IndexFunc(surplus, func(m replica.Progress) bool { return m.Node != g.Leader }); i >= 0 {
		return replica.Change{Action: replica.Demote, Node: surplus[i].Node}, true
	}
	return successor(g, target)
}

// successor hands the leadership to another voter, by the target's order if it can.
func successor(g replica.Group, target []string) (replica.Change, bool) {
	candidates := slices.Clone(target)
	for _, m := range g.Members {
		candidates = append(candidates, m.Node)
	}
	for _, node := range candidates {
		if m, _ := progressOf(g, node); canLead(g, m) {
			return replica.Change{Action: replica.HandOver, Node: node}, true
		}
	}
	return replica.Change{}, false
}

func canLead(g replica.Group, m replica.Progress) bool {
	return m.Current && !m.Learner && !m.Abstains && m.Node != g.Leader
}

func progressOf(g replica.Group, node string) (replica.Progress, bool) {
	if i := slices.IndexFunc(g.Members, func(m replica.Progress) bool { return m.Node == node }); i >= 0 {
		return g.Members[i], true
	}
	return replica.Progress{}, false
}
