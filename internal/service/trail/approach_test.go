package trail_test

import (
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestApproachFollowsASlowPhoneThroughAChangeOfLeader(t *testing.T) {
	var trackers [3]*positions.Tracker
	var trails [3]*trail.Service
	c := forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: 1, Setup: func(n *forwardtest.Node) {
		machines := partition.NewSet(1)
		n.Open = machines.Open
		n.Wire = func() {
			tracker := positions.New(positions.Config{
				Transport: n.Transport, Router: n.Router, Host: n.Host, Drivers: machines.Driver, Settings: settings.Defaults,
			})
			trackers[n.Index] = tracker
			machines.OnDriver(tracker.DriverChanged)
			trails[n.Index] = trail.New(trail.Config{Host: n.Host, Router: n.Router, Machines: machines, Tracker: tracker})
			n.Go(tracker.Run)
		}
	}})
	leader, tripID := 0, partition.TripID{}.String()
	tell := func(m dispatch.Message) {
		m.TripID, m.DriverID = tripID, "ann"
		testkit.Await(t, "the home to be told", func() bool {
			leader = (leader + 1) % 3
			_, err := c.Nodes[leader].Host.Propose(t.Context(), 0, partition.Command(dispatch.Command{Message: &m}))
			return err == nil
		})
	}
	const hold = 2 // the stored number of the message
	tell(dispatch.Message{Type: hold, Hold: &dispatch.Hold{TripID: tripID, Stage: dispatch.Accepted, Kind: dispatch.Ride, Seats: 1}})

	const slow = time.Hour
	began, via := time.Now().UnixMilli(), (leader+1)%3
	fix := positions.Fix{DriverID: "ann", Point: geo.Point{Lat: 41, Lng: -8}}
	report := func() trail.Approach {
		testkit.Must(trackers[via].Report(t.Context(), fix))(t)
		return testkit.Must(trails[via].Approach(t.Context(), "ann"))(t)
	}
	testkit.Await(t, "the clock's offset to be known", func() bool {
		fix.TimeMs = time.Now().Add(-slow).UnixMilli()
		return report().ClockOffsetMs != 0
	})
	testkit.Await(t, "a repeated fix to show at its arrival", func() bool {
		a := report()
		if a.Fixes[0].At < began || a.ClockOffsetMs < slow.Milliseconds() || a.ClockOffsetMs > slow.Milliseconds()+time.Now().UnixMilli()-began {
			t.Fatalf("since %d: %+v", began, a)
		}
		return a.Fixes[len(a.Fixes)-1].At > fix.TimeMs+a.ClockOffsetMs+100
	})
	testkit.Await(t, "silence to be counted", func() bool { return testkit.Must(trails[via].Approach(t.Context(), "ann"))(t).SilentMs > 500 })

	stopped := time.Now()
	c.Stop(leader)
	a := testkit.Must(trails[via].Approach(t.Context(), "ann"))(t)
	if len(a.Fixes) == 0 || a.Fixes[len(a.Fixes)-1].Point != fix.Point || a.SilentMs > time.Since(stopped).Milliseconds() {
		t.Errorf("%v after the leader stopped: %+v", time.Since(stopped), a)
	}
}
