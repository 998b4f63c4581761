package trail

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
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
			r.Record(driver, positions.Fix{HeardMs: sent[len(sent)-1]})
		}
	}
	stored := map[string][]int64{}
	for round, more := 0, true; more; round++ {
		if round == 100 {
			driver = driverAt()
		}
		record()
		stretches, again := r.due(dispatch.Newest, holdsOf(driver))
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
	for i := range int64(2000) {
		r.Record(driverAt(dispatch.Accepted), positions.Fix{HeardMs: i})
	}
	driver := driverAt(dispatch.InProgress)
	if due, _ := r.due(dispatch.Newest, holdsOf(driver)); len(due) != 1 || len(due[0].Points) != maxLeadIn || due[0].Points[maxLeadIn-1].At != 1999 {
		t.Errorf("want the last points before the start, got %v", due)
	}
	for range maxTripPoints + 7 {
		r.Record(driver, positions.Fix{})
	}
	if r.dropped != 7 || r.waiting != maxLeadIn+maxTripPoints {
		t.Errorf("%d dropped, %d waiting", r.dropped, r.waiting)
	}
}

func TestTenMinutesBeforeTheStartAreKept(t *testing.T) {
	r := newRecorder()
	for ms := int64(0); ms <= 3600_000; ms += 4000 {
		r.Record(driverAt(dispatch.Accepted), positions.Fix{HeardMs: ms})
	}
	if got := r.unshipped(ride{"a", "ann"}, dispatch.Newest).Points; len(got) != 151 || got[0].At != 3000_000 || r.waiting != 151 {
		t.Errorf("%d points are kept, from %d, and %d counted", len(got), got[0].At, r.waiting)
	}
}

func TestAHistoryIsBoundedAndCoversHalfAnHour(t *testing.T) {
	for _, stepMs := range []int64{1000, 4000, 7000} {
		var h history
		for ms := stepMs; ms < 5*3600_000; ms += stepMs {
			h = h.with(pointOf(positions.Fix{TimeMs: 1, HeardMs: ms}))
			if len(h) > maxHistory || h[len(h)-1].heardAt() != ms || h[0].heardAt() > max(ms-historyMs, stepMs) {
				t.Fatalf("at %d ms there are %d points, from %d", ms, len(h), h[0].heardAt())
			}
		}
		for i := 1; i < len(h); i++ {
			if gap := h[i].heardAt() - h[i-1].heardAt(); gap > 15_000 && h[i].heardAt() > 5*3600_000-historyMs {
				t.Fatalf("a heartbeat every %d ms left a gap of %d", stepMs, gap)
			}
		}
	}
	var h history
	for i := range int64(10_000) {
		if h = h.with(pointOf(positions.Fix{TimeMs: i * 10_000, HeardMs: 1e9})); len(h) > maxHistory {
			t.Fatalf("a flood of stored fixes made %d points", len(h))
		}
	}
}

func TestAHistoryShowsAllOfALongWait(t *testing.T) {
	var h history
	for ms := int64(4000); ms <= 2*3_600_000; ms += 4000 {
		h = h.with(pointOf(positions.Fix{TimeMs: ms, HeardMs: ms}))
	}
	var last int64
	for _, p := range h {
		if p.heardAt()-last >= 60_000 {
			t.Fatalf("nothing shows the car from %d to %d ms", last, p.heardAt())
		}
		last = p.heardAt()
	}
}

func TestVersion1GetsPointsAsItDatedThem(t *testing.T) {
	points := []point{
		pointOf(positions.Fix{TimeMs: 500, HeardMs: 1000}), pointOf(positions.Fix{TimeMs: 9000, HeardMs: 2000}), pointOf(positions.Fix{HeardMs: 3000, AccuracyM: -1}),
	}
	old := stretchOf(ride{}, points, dispatch.Version1)
	fixes := fixesOf(pointsOf([]partition.Stretch{old}))
	if old.LagsMs != nil || len(fixes) != 3 || fixes[0].At != 500 || fixes[1].At != 2000 || fixes[2].At != 3000 {
		t.Errorf("%+v is read as %+v", old, fixes)
	}
	if got := pointsOf([]partition.Stretch{stretchOf(ride{}, points, dispatch.Version2)}); !slices.Equal(got, points) {
		t.Errorf("got %+v, want %+v", got, points)
	}
}

func BenchmarkRecord(b *testing.B) {
	r, driver := newRecorder(), driverAt(dispatch.InProgress)
	b.ReportAllocs()
	for b.Loop() {
		r.Record(driver, positions.Fix{TimeMs: 1})
		buffer := r.buffers[ride{"a", "ann"}]
		buffer.points, buffer.taken, r.waiting = buffer.points[:0], 0, 0
	}
}
