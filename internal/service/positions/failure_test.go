package positions

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/rpc"
)

// lose fails every call of one method.
func lose(method rpc.Method) networkFault {
	return func(_ context.Context, _, _ string, m rpc.Method) error {
		if m == method {
			return errFault
		}
		return nil
	}
}

func TestRestartedNodeIsColdUntilFilled(t *testing.T) {
	t.Parallel()
	c, random := startCluster(t, 3), rand.New(rand.NewPCG(4, 4))
	q, startMs := everyoneNear(london), time.Now().UnixMilli()-100
	c.move(c.trackers[0], scatter(random, scanRecords+100, startMs, london)...)
	c.awaitCopies()
	c.Stop(2)
	c.move(c.trackers[1], scatter(random, 100, startMs+1, london)...)
	c.awaitExact(q)

	c.setFault(lose(fillMethod))
	c.Restart(2)
	c.awaitExact(q)
	if c.trackers[2].Warm() {
		t.Fatal("warm without having been filled")
	}
	c.setFault(func(context.Context, string, string, rpc.Method) error { return errFault })
	if !c.nearby(c.trackers[2], q).Partial {
		t.Error("a cold node that can read no peer gave a whole answer")
	}

	c.setFault(nil)
	c.awaitAll("to be warm", (*Tracker).Warm)
	c.Stop(0)
	c.Stop(1)
	c.awaitExact(q)
}

func TestLastNodeStandingStillAnswers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	for _, tracker := range c.trackers {
		testkit.Await(t, "a leader's answer", func() bool { d, err := tracker.Driver(t.Context(), "ann"); return err == nil && !d.Unsure })
	}
	c.Stop(0)
	c.Stop(1)
	c.Restart(2)
	c.move(c.trackers[2], scatter(rand.New(rand.NewPCG(5, 5)), 100, 0, london)...)
	c.awaitExact(everyoneNear(london))
	if d := testkit.Must(c.trackers[2].Driver(t.Context(), "ann"))(t); !d.Unsure {
		t.Error("a replica with no leader is sure of its answer")
	}
}

func TestUnreadableShardAndHomeAreReported(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	down := c.replicasAt(london)
	for _, node := range down {
		c.Stop(c.indexOf(node))
	}
	via := c.running()[0]
	if !c.nearby(via, Query{Center: london, RadiusM: 100, Limit: 1}).Partial {
		t.Error("a whole answer with every replica of the shard down")
	}

	fixes := scatter(rand.New(rand.NewPCG(6, 6)), 100, 0, london)
	var want []int
	for i, fix := range fixes {
		home := via.config.Router.Ring().Replicas(via.homeOf(fix.DriverID))
		if !slices.ContainsFunc(home, func(node string) bool { return !slices.Contains(down, node) }) {
			want = append(want, i)
		}
	}
	// A home's last replica is also out of reach while it is slow.
	testkit.Await(t, fmt.Sprint("only the fixes ", want, " to fail"), func() bool {
		_, failed := via.ReportBatch(t.Context(), fixes)
		return slices.Equal(failed, want)
	})
	if _, err := via.Report(t.Context(), fixes[want[0]]); err == nil {
		t.Error("a heartbeat was taken with its whole home down")
	}
}

func TestNewReplicasAreFilledAfterTheRingChanges(t *testing.T) {
	t.Parallel()
	c, random := startCluster(t, 5), rand.New(rand.NewPCG(7, 7))
	startMs := time.Now().UnixMilli() - 100
	for step, nodes := range [][]string{{"node0", "node1", "node2"}, {"node2", "node3", "node4"}, {"node0", "node1", "node3", "node4"}} {
		fixes := scatter(random, 200, startMs+int64(step), london)
		c.move(c.trackers[step], fixes...)
		c.awaitCopies()
		c.SetRing(nodes...)
		c.awaitExact(everyoneNear(london))
		c.awaitAll("to be warm", (*Tracker).Warm)
		for _, fix := range fixes {
			for _, node := range c.trackers[0].config.Router.Ring().Replicas(c.trackers[0].homeOf(fix.DriverID)) {
				if r, _ := stored(c.trackers[c.indexOf(node)], fix.DriverID); r.Point != fix.Point {
					t.Fatalf("%s, a home of %s, has %v", node, fix.DriverID, r.Point)
				}
			}
		}
	}
}

func TestLostCopiesLeaveNoGhost(t *testing.T) {
	t.Parallel()
	c, random := startCluster(t, 5), rand.New(rand.NewPCG(8, 8))
	startMs, paris := time.Now().UnixMilli()-100, point(48.85, 2.35)
	c.move(c.trackers[0], scatter(random, 100, startMs, london)...)
	c.awaitCopies()

	var lost atomic.Int64
	c.setFault(func(ctx context.Context, from, to string, m rpc.Method) error {
		err := lose(copiesMethod)(ctx, from, to, m)
		if err != nil {
			lost.Add(1)
		}
		return err
	})
	c.move(c.trackers[1], scatter(random, 100, startMs+1, paris)...)
	c.move(c.trackers[2], scatter(random, 100, startMs+2, point(40.7, -74))...)
	testkit.Await(t, "sends to fail", func() bool { return lost.Load() > 40 })
	c.setFault(nil)
	c.awaitExact(everyoneNear(london))
	c.awaitExact(everyoneNear(paris))
	c.awaitExact(everyoneNear(point(40.7, -74)))
}

func TestNodeThatMissedCopiesIsFilledAgain(t *testing.T) {
	t.Parallel()
	c, random := startCluster(t, 5), rand.New(rand.NewPCG(9, 9))
	startMs, cutOff := time.Now().UnixMilli()-100, c.trackers[c.indexOf(c.replicasAt(london)[0])]
	c.move(c.trackers[0], scatter(random, 200, startMs, london)...)
	c.awaitCopies()
	c.sawNotice.Store(false) // a stall may have caused one

	c.setFault(func(_ context.Context, _, to string, m rpc.Method) error {
		if m == copiesMethod && to == cutOff.self {
			return errFault
		}
		return nil
	})
	c.move(c.trackers[0], scatter(random, 200, startMs+1, london, point(40.7, -74))...)
	testkit.Await(t, "copies to be dropped", c.sawNotice.Load)
	c.setFault(lose(fillMethod))
	testkit.Await(t, "the node to turn cold", func() bool { return !cutOff.Warm() })
	c.awaitExact(everyoneNear(london))
	c.setFault(nil)
	testkit.Await(t, "the node to be filled", cutOff.Warm)
	c.awaitExact(everyoneNear(london))
}

func TestFrozenNodeIsPassedOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	frozen := c.Leader(c.trackers[0].homeOf("d"))
	via := c.trackers[(frozen.Index+1)%5]
	c.setFault(func(ctx context.Context, _, to string, _ rpc.Method) error {
		if to == frozen.ID {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	if d := c.report(via, fixAt("d", london, 0)); d.Location == nil {
		t.Fatal("no location in the reply")
	}
	c.expected["d"] = london
	testkit.Await(t, "the driver to show", func() bool {
		answer := c.nearby(via, everyoneNear(london))
		return !answer.Partial && c.equalsBruteForce(everyoneNear(london), answer)
	})
}

// The leader commits that a driver is offline, and stops before it sends that.
func TestNewLeaderCorrectsTheCopies(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	for i := range 20 {
		c.move(c.trackers[0], fixAt(fmt.Sprint("d", i), london, 0))
	}
	c.awaitExact(everyoneNear(london))
	c.awaitCopies()
	leader := c.Leader(c.trackers[0].homeOf("d0"))
	c.setRecord(&dispatch.Driver{ID: "d0", Offline: true, PlanVersion: 1})
	delete(c.expected, "d0")
	c.Stop(leader.Index)
	c.awaitExact(everyoneNear(london))
}

func TestIdleDriversSkipTheirHomesFollowersUntilOneLeads(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 6)
	const drivers = 100
	var fixes []Fix
	copies := func() (count int) {
		for _, tracker := range c.running() {
			for _, fix := range fixes {
				if r, _ := stored(tracker, fix.DriverID); r.Point == fix.Point {
					count++
				}
			}
		}
		return count
	}
	step, began := 0, time.Now().UnixMilli()-3_600_000
	testkit.Await(t, "a round of fixes has only its shard's copies and its leaders'", func() bool {
		step, fixes = step+1, nil
		for i := range drivers {
			fixes = append(fixes, fixAt(fmt.Sprint("d", i), geo.Point{Lat: 51.4 + float64(step)*1e-6, Lng: 0.1}, began+int64(step)))
		}
		c.move(c.trackers[0], fixes...)
		c.awaitCopies()
		least := 3 * drivers
		for _, fix := range fixes {
			if !slices.Contains(c.replicasAt(fix.Point), c.Leader(c.trackers[0].homeOf(fix.DriverID)).ID) {
				least++
			}
		}
		return copies() == least
	})

	c.Stop(c.Leader(c.trackers[0].homeOf("d0")).Index)
	c.AwaitLeaders()
	for _, fix := range fixes {
		testkit.Await(t, "the home of "+fix.DriverID+" has its last fix", func() bool {
			d, err := c.running()[0].Driver(t.Context(), fix.DriverID)
			return err == nil && d.Location != nil && d.Location.Point == fix.Point
		})
	}
	c.awaitExact(everyoneNear(london))
}
