package positions

import (
	"errors"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestAFullNodeRefusesOnlyNewDriversWithNoTrip(t *testing.T) {
	c := startCluster(t, 3)
	c.move(c.trackers[0], fixAt("ann", london, 0), fixAt("bea", london, 0))
	c.setRecord(&dispatch.Driver{ID: "busy", Holds: []dispatch.Hold{{TripID: "t", Stage: dispatch.InProgress}}})
	for _, tracker := range c.trackers {
		testkit.Await(t, "the copies", func() bool { return tracker.Stats().Records == 2 })
		tracker.mu.Lock()
		tracker.capacity = 2
		tracker.mu.Unlock()
	}
	for _, via := range c.trackers {
		if _, err := via.Report(t.Context(), fixAt("new", london, 0)); !errors.Is(err, ErrTooManyDrivers) {
			t.Errorf("a new driver got %v", err)
		}
		drivers, failed := via.ReportBatch(t.Context(), []Fix{fixAt("ann", london, 0), fixAt("new", london, 0)})
		if len(failed) > 0 || len(drivers) != 1 || drivers[0] != (Driver{ID: "new", Refused: true}) {
			t.Errorf("a batch gave %+v, and failed %v", drivers, failed)
		}
		if c.report(via, fixAt("busy", london, 0)).Location == nil {
			t.Error("a driver on a trip has no position")
		}
	}
}
