package trail

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/tracker"
)

func driverAt(stages ...dispatch.Status) *dispatch.Driver {
	d := &dispatch.Driver{ID: "ann"}
	for i, stage := range stages {
		d.Holds = append(d.Holds, dispatch.Hold{TripID: string(rune('a' + i)), Stage: stage})
	}
	return d
}

func holdsOf(d *dispatch.Driver) func(ride) *dispatch.Hold {
	return func(r ride) *dispatch.Hold { return d.Hold(r.TripID) }
}

func TestEveryPointShipsOnceThoughShipmentsFail(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	r, driver := newRecorder(), driverAt(dispatch.InProgress, dispatch.InProgress, dispatch.Accepted, dispatch.Offered)
	var sent []int64
	record := func() {
		for n := random.IntN(50); n > 0 && len(driver.Holds) > 0; n-- {
			sent = append(sent, random.Int64())
			r.Record(driver, tracker.Fix{TimeMs: sent[len(sent)-1]})
		}
	}
	stored := map[string][]int64{}
	for round, more := 0, true; more; round++ {
		if round == 100 {
			driver = driverAt()
		}
		record()
		stretches, again := r.due(holdsOf(driver))
		record() // while the shipment is on its way
		if more = again || round < 100; random.IntN(3) == 0 {
			continue
		}
		r.confirm(stretches)
		for _, s := range stretches {
			for _, p := range s.Points {
				stored[s.TripID] = append(stored[s.TripID], p.At)
			}
		}
	}
	if len(stored) != 2 || !slices.Equal(stored["a"], sent) || !slices.Equal(stored["b"], sent) {
		t.Errorf("of %d points, %d trips have some; the two on board have %d and %d", len(sent), len(stored), len(stored["a"]), len(stored["b"]))
	}
	if r.waiting != 0 || len(r.buffers) != 0 {
		t.Errorf("%d points in %d buffers are left", r.waiting, len(r.buffers))
	}
}

func TestRecorderIsBounded(t *testing.T) {
	r := newRecorder()
	for i := range int64(100) {
		r.Record(driverAt(dispatch.Accepted), tracker.Fix{TimeMs: i})
	}
	driver := driverAt(dispatch.InProgress)
	if due, _ := r.due(holdsOf(driver)); len(due) != 1 || len(due[0].Points) != maxLeadIn || due[0].Points[maxLeadIn-1].At != 99 {
		t.Errorf("want the last points before the start, got %v", due)
	}
	for range maxTripPoints + 7 {
		r.Record(driver, tracker.Fix{})
	}
	if r.dropped != 7 || r.waiting != maxLeadIn+maxTripPoints {
		t.Errorf("%d dropped, %d waiting", r.dropped, r.waiting)
	}
}

func BenchmarkRecord(b *testing.B) {
	r, driver := newRecorder(), driverAt(dispatch.InProgress)
	b.ReportAllocs()
	for b.Loop() {
		r.Record(driver, tracker.Fix{TimeMs: 1})
		buffer := r.buffers[ride{"a", "ann"}]
		buffer.points, buffer.taken, r.waiting = buffer.points[:0], 0, 0
	}
}
