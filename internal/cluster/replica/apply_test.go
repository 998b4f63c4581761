package replica

import (
	"fmt"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

// submit has a leader append commands in one cycle, with nobody waiting for them.
func (c *steppedCluster) submit(partition int, commands ...string) {
	g := c.leader(partition).groups[partition]
	for _, command := range commands {
		g.waiting.unsubmitted = append(g.waiting.unsubmitted, &pb.Entry{Data: append(make([]byte, proposalIDBytes), command...)})
	}
	g.touch()
}

func (n *steppedNode) keys(partition int) (keys []string) {
	n.cluster.check(n.groups[partition].reader.Scan(nil, nil, func(key, _ []byte) bool {
		keys = append(keys, string(key))
		return true
	}))
	return keys
}

// Workers take the commands of many groups at once, and leave the loop a reopening, a hash and all that follow.
func TestEveryCommandIsAppliedAroundThoseThatNeedTheLoop(t *testing.T) {
	const partitions = 4
	c := startPartitions(t, partitions, 3, "a", "b", "c")
	var want [partitions][]string
	for p := range partitions {
		c.settleUntil("every partition has a leader", func() bool { return c.leader(p) != nil })
	}
	for p := range partitions {
		for i := range entriesPerWorker {
			want[p] = append(want[p], fmt.Sprint(p, "-", i))
		}
		commands := slices.Insert(slices.Clone(want[p]), p*entriesPerWorker/(partitions-1), "reopen")
		c.submit(p, slices.Insert(commands, entriesPerWorker/2, "")...)
		want[p] = append(want[p], "reopen")
		slices.Sort(want[p])
	}
	c.settle()
	c.tick(heartbeatTicks)
	for name, n := range c.nodes {
		for p, g := range n.groups {
			if got := n.keys(p); !slices.Equal(got, want[p]) || g.reopened != 1 || g.applied.At != g.last {
				t.Errorf("node %s, partition %d: reopened %d times, at %v of %v, with %v", name, p, g.reopened, g.applied.At, g.last, got)
			}
		}
	}
}
