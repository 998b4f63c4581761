package positions

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

func someTags(random *rand.Rand) []string {
	// "pet" and "ramp" together must not pass for "petramp".
	return slices.DeleteFunc([]string{"pet", "petramp", "ramp", "xl"}, func(string) bool { return random.IntN(3) > 0 })
}

func someDriver(random *rand.Rand, id string) *dispatch.Driver {
	d := &dispatch.Driver{ID: id, Offline: random.IntN(10) == 0}
	if random.IntN(4) > 0 {
		d.Vehicle = &dispatch.Vehicle{ID: "car of " + id, Seats: 1 + random.IntN(7), Tags: someTags(random)}
	}
	for range random.IntN(3) {
		d.Holds = append(d.Holds, dispatch.Hold{
			Kind:  []dispatch.Kind{dispatch.Ride, dispatch.Pool, dispatch.Delivery}[random.IntN(3)],
			Stage: []dispatch.Status{dispatch.Offered, dispatch.Accepted, dispatch.InProgress, dispatch.InProgress}[random.IntN(4)],
		})
	}
	return d
}

func wanted(q Query, d *dispatch.Driver) bool {
	all := func(kind dispatch.Kind) bool {
		return !slices.ContainsFunc(d.Holds, func(h dispatch.Hold) bool { return h.Kind != kind })
	}
	switch {
	case d.Offline || d.Offer() != nil || !d.Fits(q.Seats, q.Requires):
		return false
	case len(d.Holds) == 0:
		return !q.OnlyBusy
	default:
		return q.Sharing&Finishing != 0 && len(d.Holds) == 1 && d.Holds[0].Stage == dispatch.InProgress ||
			q.Sharing&Pooling != 0 && all(dispatch.Pool) || q.Sharing&Delivering != 0 && all(dispatch.Delivery)
	}
}

func (c *cluster) awaitFiltered(q Query) (found int) {
	c.t.Helper()
	var want []Neighbor
	for id, d := range *c.records.Load() {
		if distanceM := geo.DistanceM(q.Center, c.expected[id]); distanceM <= q.RadiusM && wanted(q, d) {
			want = append(want, Neighbor{ID: id, DistanceM: distanceM, Seats: d.Seats(), Tags: d.Tags(), Busy: len(d.Holds) > 0})
		}
	}
	slices.SortFunc(want, func(a, b Neighbor) int { return cmp.Compare(a.DistanceM, b.DistanceM) })
	want = want[:min(len(want), q.Limit)]
	c.awaitAll(fmt.Sprintf("to answer %+v as brute force does", q), func(t *Tracker) bool {
		return slices.EqualFunc(c.nearby(t, q).Drivers, want, func(a, b Neighbor) bool {
			return a.ID == b.ID && a.Seats == b.Seats && a.Busy == b.Busy && slices.Equal(a.Tags, b.Tags)
		})
	})
	return len(want)
}

// replaceRecords changes every driver's record, and tells the trackers.
func (c *cluster) replaceRecords(fixes []Fix, record func(id string) *dispatch.Driver) {
	records := map[string]*dispatch.Driver{}
	for _, fix := range fixes {
		records[fix.DriverID] = record(fix.DriverID)
	}
	c.records.Store(&records)
	for _, t := range c.running() {
		for _, d := range records {
			t.DriverChanged(0, d)
		}
	}
}

// Four nodes, so that some searches go to a peer.
func TestFiltersComeBeforeTheLimit(t *testing.T) {
	t.Parallel()
	c, random := startCluster(t, 4), rand.New(rand.NewPCG(5, 5))
	fixes, found := scatter(random, 400, 0, london), 0
	for round := range 3 {
		c.replaceRecords(fixes, func(id string) *dispatch.Driver { return someDriver(random, id) })
		if round != 1 { // that change must show without a heartbeat
			c.move(c.trackers[round], fixes...)
		}
		for range 30 {
			found += c.awaitFiltered(Query{
				Center: around(random, london, 30_000), RadiusM: 50_000 * random.Float64(), Limit: 1 + random.IntN(12),
				Seats: random.IntN(7), Requires: someTags(random), Sharing: Sharing(random.IntN(8)), OnlyBusy: random.IntN(4) == 0,
			})
		}
	}
	if found < 200 {
		t.Errorf("the searches found only %d drivers in all", found)
	}
}

func TestTagSetsLastOnlyWhileInUse(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	tracker, fixes := c.trackers[0], scatter(rand.New(rand.NewPCG(6, 6)), 300, 0, london)
	for round := range 20 {
		c.replaceRecords(fixes, func(id string) *dispatch.Driver {
			return &dispatch.Driver{ID: id, Vehicle: &dispatch.Vehicle{Seats: 4, Tags: []string{fmt.Sprint(id, " in round ", round)}}}
		})
		c.move(tracker, fixes...)
		c.awaitAll("to free unused sets", func(t *Tracker) bool {
			t.mu.RLock()
			defer t.mu.RUnlock()
			return round%10 != 9 || len(t.tagSets.ids) <= 2*len(fixes)+spareTagSets
		})
		q := everyoneNear(london)
		c.awaitFiltered(q)
		if q.Requires = []string{fmt.Sprint("driver-7 in round ", round)}; c.awaitFiltered(q) != 1 {
			t.Errorf("nobody has %v", q.Requires)
		}
	}
}

func TestAFreeDriversVehicleOutlastsBatches(t *testing.T) {
	t.Parallel()
	c, q := startCluster(t, 3), everyoneNear(london)
	for _, tag := range []string{"pet", "ramp"} {
		c.vehicles.Store(&map[string]*dispatch.Vehicle{"ann": {ID: "van", Seats: 6, Tags: []string{tag}}})
		for _, via := range c.trackers {
			via.DriverChanged(0, &dispatch.Driver{ID: "ann"})
		}
		q.Seats, q.Requires = 6, []string{tag}
		for i, via := range c.trackers {
			c.move(via, fixAt("ann", point(london.Lat, float64(i)/1000), 0))
			c.awaitExact(q)
		}
	}
}

func TestARecordStaysSmall(t *testing.T) {
	if size := unsafe.Sizeof(record{}); size > 88 {
		t.Errorf("a record takes %d bytes", size)
	}
}

func TestHintsShowWhileTheDriverIsAvailable(t *testing.T) {
	t.Parallel()
	c, to := startCluster(t, 3), point(51.5, 0.1)
	fixes := []Fix{fixAt("idle", london, 0), fixAt("busy", london, 0), fixAt("other", london, 0)}
	busy := func(id string) *dispatch.Driver { return &dispatch.Driver{ID: id, Holds: make([]dispatch.Hold, 1)} }
	hinted := func(via *Tracker) (ids []string) {
		drivers, _ := via.ReportBatch(t.Context(), fixes)
		for _, d := range drivers {
			if d.MoveTo != nil && *d.MoveTo == to {
				ids = append(ids, d.ID)
			}
		}
		return ids
	}
	hint := func(ttl time.Duration) {
		c.awaitAll("to show the hint", func(via *Tracker) bool {
			c.trackers[0].Hint(t.Context(), []Hint{{"idle", to}, {"busy", to}}, time.Hour) // again, if a leader has moved
			return slices.Equal(hinted(via), []string{"idle"}) && c.report(via, fixes[0]).MoveTo != nil
		})
		c.trackers[0].Hint(t.Context(), []Hint{{"idle", to}}, ttl)
	}
	forgotten := func(via *Tracker) bool {
		via.mu.RLock()
		defer via.mu.RUnlock()
		return len(via.hints) == 0
	}
	c.setRecord(busy("busy"))
	hint(time.Hour)
	c.replaceRecords(fixes[:2], busy)
	c.awaitAll("to drop a busy driver's hint", forgotten)

	c.replaceRecords(fixes[1:2], busy)
	hint(time.Millisecond)
	c.awaitAll("to hide an expired hint", func(via *Tracker) bool { return hinted(via) == nil })
	c.awaitAll("to free an expired hint", func(via *Tracker) bool {
		via.takeHints(hintsRequest{Hints: []Hint{{"idle", to}}}) // a former leader may have the long one
		via.expireHints()
		return forgotten(via)
	})
}
