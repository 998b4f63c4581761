package replica

import "testing"

const slowCommandBytes = 1000

// startCatchingUp gives b its snapshot, and then lets only heartbeats reach it.
func startCatchingUp(t *testing.T) (*steppedCluster, *group) {
	c := startStepped(t, 1, "a", "b")
	leader := c.nodes["a"].groups[0]
	leader.start(Change{Action: AddLearner, Node: "b"})
	leader.touch()
	c.tick(2 * heartbeatTicks)
	c.settleUntil("b has its snapshot", func() bool { return c.snapshots.Load() > 0 && leader.snapshots == 0 })
	c.drops = func(_, _ string, bundle []byte) bool { return len(bundle) > slowCommandBytes }
	return c, leader
}

func (c *steppedCluster) writeFor(ticks int) {
	for range ticks {
		c.check(c.nodes["a"].propose(make([]byte, slowCommandBytes)))
		c.tick(1)
	}
}

func TestASlowFollowerCatchesUpAfterOneSnapshot(t *testing.T) {
	for name, grownBy := range map[string]int{"many entries": 0, "large entries": maxLogBytes} {
		t.Run(name, func(t *testing.T) {
			c, leader := startCatchingUp(t)
			follower := c.nodes["b"].groups[0]
			leader.grownBy += grownBy
			c.writeFor(2 * catchUpTicks)
			needed := follower.last.Index
			if leader.truncated.Index > needed {
				t.Fatalf("the log was cut at %d, and the follower is at %d", leader.truncated.Index, needed)
			}
			c.drops = nil
			c.writeFor(electionTicks)
			if follower.last != leader.last || c.snapshots.Load() != 1 {
				t.Fatalf("the follower is at %v of %v, after %d snapshots", follower.last, leader.last, c.snapshots.Load())
			}
			if leader.truncated.Index <= needed {
				t.Fatal("the log is still kept")
			}
		})
	}
}

func TestAFollowerCannotKeepTheLogForEver(t *testing.T) {
	for name, giveUp := range map[string]func(*steppedCluster, *group){
		"silent":          func(c *steppedCluster, _ *group) { c.drops = func(string, string, []byte) bool { return true } },
		"too slow":        func(_ *steppedCluster, leader *group) { leader.grownBy = maxKeptLogBytes },
		"a slow snapshot": func(_ *steppedCluster, leader *group) { leader.grownBy, leader.snapshots = maxKeptLogBytes, 1 },
	} {
		t.Run(name, func(t *testing.T) {
			c, leader := startCatchingUp(t)
			needed := leader.last.Index
			c.writeFor(2 * electionTicks)
			giveUp(c, leader)
			c.writeFor(catchUpTicks + electionTicks)
			if leader.truncated.Index <= needed {
				t.Fatal("the log is still kept")
			}
		})
	}
}
