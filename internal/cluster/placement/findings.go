package placement

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/rpc"
)

var findingsMethod = rpc.Method{Name: "placement.findings", Lane: rpc.Control}

// secondCopyMemory is how long the status reports a refused copy of a node that is running.
const secondCopyMemory = time.Hour

// findings are what one node has found to be untrustworthy.
type findings struct {
	Halted []replica.Replica `cbor:"1,keyasint,omitempty"`
	// Undecided are partitions that it leads, whose replicas differ with no majority.
	Undecided []int             `cbor:"2,keyasint,omitempty"`
	Refusals  []lineage.Refusal `cbor:"3,keyasint,omitempty"`
	Forked    []string          `cbor:"4,keyasint,omitempty"`
}

func (p *Placer) serveFindings(ctx context.Context, _ string, _ []byte) ([]byte, error) {
	replicas, err := p.host.Replicas(ctx)
	f := findings{
		Halted:   slices.DeleteFunc(replicas, func(r replica.Replica) bool { return r.Halted == nil }),
		Refusals: p.Witness.Refusals(), Forked: p.Witness.Forked(),
	}
	for partition := range p.undecided {
		if p.undecided[partition].Load() && p.host.Leads(partition) {
			f.Undecided = append(f.Undecided, partition)
		}
	}
	return wire.Marshal(f), err
}

// addHalted puts the nodes' findings in the partitions, and gives the problems that they are.
func addHalted(partitions []client.Partition, nodes []string, found []findings) (problems []string) {
	byCause := map[replica.HaltCause][]int{}
	for i, f := range found {
		for _, r := range f.Halted {
			halted := client.HaltedReplica{Node: nodes[i], Cause: string(r.Halted.Cause), Detail: r.Halted.Detail}
			partitions[r.Partition].Halted = append(partitions[r.Partition].Halted, halted)
			byCause[r.Halted.Cause] = append(byCause[r.Halted.Cause], r.Partition)
			if r.Halted.Cause != replica.HaltConflict { // a conflict halts many at once, and has one line
				problems = append(problems, fmt.Sprintf("node %s has halted its replica of partition %d: %s; run hailring recover", nodes[i], r.Partition, r.Halted.Detail))
			}
		}
		for _, partition := range f.Undecided {
			partitions[partition].Differs = true
			problems = append(problems, fmt.Sprintf("the replicas of partition %d differ, and no majority agrees: start any node that is down, and run hailring check", partition))
		}
	}
	if conflicts := slices.Compact(slices.Sorted(slices.Values(byCause[replica.HaltConflict]))); len(conflicts) > 0 {
		problems = append(problems, fmt.Sprintf("%d of %d partitions have replicas in conflict, since a node has run on an old copy of its data directory. "+
			"They are halted, and nothing is overwritten: run hailring recover to see what differs", len(conflicts), len(partitions)))
	}
	return problems
}

// refusedNodes gives the latest refused start of each node. A node that has forked is refused for good.
func refusedNodes(found []findings) map[string]lineage.Refusal {
	latest := map[string]lineage.Refusal{}
	for _, f := range found {
		for _, node := range f.Forked {
			latest[node] = lineage.Refusal{Node: node}
		}
		for _, r := range f.Refusals {
			if r.At > latest[r.Node].At {
				latest[r.Node] = r
			}
		}
	}
	return latest
}

// secondCopies describes the recent refusals of nodes that are running all the same.
func secondCopies(nodes []client.Node, refused map[string]lineage.Refusal) (notes []string) {
	for _, n := range nodes {
		if at := time.UnixMilli(refused[n.ID].At); n.State != "dead" && time.Since(at) < secondCopyMemory {
			notes = append(notes, fmt.Sprintf("a second copy of node %s's data directory was started at %s, at %s, and was refused: start new nodes on empty directories",
				n.ID, refused[n.ID].Address, at.UTC().Format(time.RFC3339)))
		}
	}
	return notes
}
