package recovery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/ring"
)

// Plan says what a recovery would do, and changes nothing. Where replicas conflict,
// the first node in keep that has one is the survivor.
func (s *Service) Plan(ctx context.Context, keep []string) (client.RecoveryPlan, error) {
	return s.plan(ctx, s.survey(ctx), keep)
}

func (s *Service) plan(ctx context.Context, found survey, keep []string) (plan client.RecoveryPlan, err error) {
	if err := s.Machines.Require(dispatch.Version2, "recovery"); err != nil {
		return plan, err
	}
	for _, node := range keep {
		if !found.answered(node) {
			return plan, fault.InvalidField("keep names %.64q, which is not one of the running nodes: %s",
				node, strings.Join(slices.Sorted(maps.Keys(found.answers)), ", "))
		}
	}
	for _, answer := range found.answers {
		plan.Sealed = distinct(append(plan.Sealed, answer.Sealed...))
	}
	for p := range found.view.Partitions {
		replicas := found.replicas(p)
		switch working, leader := quorum(replicas); {
		case !working:
			plan.Rebuild = append(plan.Rebuild, client.Rebuild{Partition: p})
		case leader == nil:
			plan.Electing = append(plan.Electing, p)
		default:
			for _, r := range replicas {
				if r.Halted != nil {
					plan.Recopy = append(plan.Recopy, client.Recopy{Partition: p, Node: r.node, Detail: r.Halted.Detail})
				}
			}
		}
	}
	if err := each(ctx, len(plan.Rebuild), func(ctx context.Context, i int) error {
		return s.chooseSurvivor(ctx, &plan.Rebuild[i], found, keep)
	}); err != nil {
		return plan, err
	}
	if err := each(ctx, len(plan.Recopy), func(ctx context.Context, i int) error { return s.weighRecopy(ctx, &plan.Recopy[i], found) }); err != nil {
		return plan, err
	}
	for _, rebuild := range plan.Rebuild {
		for _, r := range found.replicas(rebuild.Partition) {
			plan.Retire = distinct(append(plan.Retire, slices.DeleteFunc(r.voters(), func(node string) bool {
				known, _ := found.view.Node(node)
				return found.answered(node) || known.State == catalog.Removed
			})...))
		}
	}
	if plan.Obstacles = obstacles(plan, found); plan.Obstacles == nil && !plan.Idle() {
		plan.ID = client.Optional(identify(plan))
	}
	return plan, nil
}

// chooseSurvivor leaves the Survivor empty if there is none, or the operator must choose.
func (s *Service) chooseSurvivor(ctx context.Context, rebuild *client.Rebuild, found survey, keep []string) error {
	replicas, forked := candidates(found.replicas(rebuild.Partition))
	unseenSide := found.hidesASide(replicas, s.Peers.Witness.Forked())
	switch rebuild.Cause = client.LostQuorum; {
	case forked || unseenSide:
		rebuild.Cause = client.ReplicasConflict
	case slices.ContainsFunc(replicas, func(r located) bool { return r.haltedBy(replica.HaltFailed) }):
		rebuild.Cause = client.ReplicasHalted
	}

	var readable []string
	clocks := map[string]int64{}
	for _, r := range replicas {
		shown := client.SurvivingReplica{Node: r.node}
		if r.Halted != nil {
			shown.Halted = r.Halted.Detail
		}
		if clock, err := s.clock(ctx, r.node, rebuild.Partition); err != nil {
			shown.Unreadable = err.Error()
		} else {
			readable, clocks[r.node] = append(readable, r.node), clock
		}
		rebuild.Replicas = append(rebuild.Replicas, shown)
	}
	if len(readable) == 0 {
		return nil
	}

	survivor, since := readable[0], int64(dispatch.Intact)
	if forked {
		counted, err := s.tally(ctx, rebuild.Partition, sides{nodes: readable})
		if err != nil {
			return err
		}
		since, rebuild.Differences = counted.since, counted.trips
		for i, r := range rebuild.Replicas {
			rebuild.Replicas[i].Ahead = counted.ahead[r.Node]
		}
		if i := slices.IndexFunc(keep, func(node string) bool { return slices.Contains(readable, node) }); i >= 0 {
			survivor = keep[i]
		} else if rebuild.Differences > 0 {
			return nil
		}
	}
	rebuild.Survivor = client.Optional(survivor)
	if since = min(since, clocks[survivor]); since > 0 && !unseenSide {
		rebuild.Since = new(time.UnixMilli(since).UTC())
	}
	return nil
}

// weighRecopy counts what would go with a replica from the other side of a fork.
func (s *Service) weighRecopy(ctx context.Context, recopy *client.Recopy, found survey) error {
	compared := s.conflicting(ctx, found, recopy.Partition)
	if !slices.Contains(compared.nodes, recopy.Node) {
		return nil
	}
	counted, err := s.tally(ctx, recopy.Partition, compared)
	recopy.Differences, recopy.Since = counted.ahead[recopy.Node], new(time.UnixMilli(min(counted.since, time.Now().UnixMilli())).UTC())
	return err
}

// candidates leaves out a replica that the others have outvoted, while there is another.
// It reports whether the rest may have different histories.
func candidates(replicas []located) (_ []located, forked bool) {
	sound := slices.DeleteFunc(slices.Clone(replicas), func(r located) bool { return r.haltedBy(replica.HaltDiverged) })
	if len(sound) == 0 {
		return replicas, len(replicas) > 1
	}
	return sound, len(sound) > 1 && slices.ContainsFunc(sound, func(r located) bool { return r.haltedBy(replica.HaltConflict) })
}

// hidesASide reports whether a voter has forked and another is missing. What only that one had may be of any age.
func (s survey) hidesASide(replicas []located, forked []string) bool {
	return slices.ContainsFunc(replicas, func(r located) bool {
		return r.hasAny(forked) && len(slices.DeleteFunc(r.voters(), s.answered)) > 1
	})
}

func obstacles(plan client.RecoveryPlan, found survey) (obstacles []string) {
	add := func(format string, args ...any) { obstacles = append(obstacles, fmt.Sprintf(format, args...)) }
	if !plan.Reconciles() {
		return nil
	}
	for _, node := range found.silent {
		add("node %s does not answer, and may be alive: wait a few seconds, mend the network or stop it", node)
	}
	if missing := ring.Copies - len(found.answers); missing > 0 && !found.view.Dev {
		add("writes need %d nodes and only %d can be reached: start %d more, on empty directories and with --join", ring.Copies, len(found.answers), missing)
	}
	var gone, undecided []int
	for _, rebuild := range plan.Rebuild {
		if rebuild.Survivor == "" && rebuild.Differences > 0 {
			undecided = append(undecided, rebuild.Partition)
		} else if rebuild.Survivor == "" {
			gone = append(gone, rebuild.Partition)
		}
	}
	if gone != nil {
		add("no running node has a readable replica of partitions %v: start one that has, or restore a backup into a new cluster", gone)
	}
	if undecided != nil {
		add("the replicas of partitions %v conflict: name the node to keep", undecided)
	}
	return obstacles
}

// identify covers all that a plan destroys, so that a confirmation holds for nothing else.
func identify(plan client.RecoveryPlan) string {
	text := fmt.Appendf(nil, "%q", plan.Retire)
	for _, r := range plan.Rebuild {
		text = fmt.Appendf(text, " %d %s %d", r.Partition, r.Survivor, r.Differences)
	}
	for _, r := range plan.Recopy {
		text = fmt.Appendf(text, " -%d %s %d", r.Partition, r.Node, r.Differences)
	}
	return fmt.Sprintf("%.4x", sha256.Sum256(text))
}
