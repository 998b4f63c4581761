package matching

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/ring"
)

const start = 1_000_000

func searching(id string, createdAt int64) *dispatch.Trip {
	return &dispatch.Trip{ID: id, Status: dispatch.Searching, CreatedAt: createdAt, SearchFrom: createdAt, Request: dispatch.Request{Kind: dispatch.Ride, Seats: 1}}
}

// lineUp puts free drivers in a row, nearest first, from the point (0, 0).
func lineUp(ids ...string) searchFunc {
	return func(q positions.Query) (found []positions.Neighbor, _ bool) {
		for i, id := range ids {
			if at := (geo.Point{Lat: float64(i) / 1000}); !q.OnlyBusy && len(found) < q.Limit && geo.DistanceM(q.Center, at) <= q.RadiusM {
				found = append(found, positions.Neighbor{ID: id, Point: at, Seats: 4})
			}
		}
		return found, true
	}
}

func pairs(round dispatch.Round) (text []string) {
	for _, p := range round.Pairings {
		text = append(text, p.TripID+":"+p.DriverID)
	}
	return text
}

func TestWhenToLookAgain(t *testing.T) {
	pending := searching("t", start)
	pending.Attempt = dispatch.Attempt{Number: 1, State: dispatch.AttemptPending, Since: start - 500}
	for name, c := range map[string]struct {
		trip   *dispatch.Trip
		due    bool
		nextAt int64
	}{
		"driving":     {&dispatch.Trip{Status: dispatch.InProgress}, false, never},
		"waiting":     {searching("t", start), false, start + 250},
		"pending":     {pending, false, start + 1500},
		"offered":     {&dispatch.Trip{Status: dispatch.Offered, Attempt: dispatch.Attempt{State: dispatch.AttemptHeld, ExpiresAt: start + 9000}}, false, start + 9000},
		"timed out":   {searching("t", start-300_000), true, start},
		"next summer": {&dispatch.Trip{Status: dispatch.Scheduled, Request: dispatch.Request{PickupAt: 1 << 40}}, false, start + recheckMs},
	} {
		round, nextAt := newPlanner(1).plan(situation{now: start, trips: []*dispatch.Trip{c.trip}, settings: settings.Defaults(), search: lineUp()})
		if nextAt != c.nextAt || (len(round.Due) > 0) != c.due {
			t.Errorf("%s: due %v, next at %d, want %v and %d", name, round.Due, nextAt, c.due, c.nextAt)
		}
	}
}

func TestOldestFirstAndOncePerInterval(t *testing.T) {
	p := newPlanner(1)
	s := situation{trips: []*dispatch.Trip{searching("a", start-10_000), searching("b", start-20_000), searching("c", start)}, settings: settings.Defaults(), search: lineUp("dan")}
	for _, step := range []struct {
		now  int64
		want []string
	}{{start, []string{"b:dan"}}, {start + 249, nil}, {start + 250, []string{"b:dan"}}} {
		s.now = step.now
		if round, _ := p.plan(s); !slices.Equal(pairs(round), step.want) {
			t.Errorf("at %d: %v, want %v", step.now, pairs(round), step.want)
		}
	}
}

func TestDriversWhoOnlyLookFreeAreNotAsked(t *testing.T) {
	const partitions = 1024
	asking, refused := searching("asking", start), searching("t", start)
	asking.Attempt = dispatch.Attempt{Number: 1, DriverID: "asked", State: dispatch.AttemptPending, Since: start}
	refused.Attempt = dispatch.Attempt{Number: 1, DriverID: "refused", State: dispatch.AttemptRefused, Since: start}
	p := newPlanner(partitions)
	s := situation{
		now: start, trips: []*dispatch.Trip{asking, refused}, settings: settings.Defaults(),
		congested: []int{ring.Partition("cut off", partitions)}, search: lineUp("asked", "cut off", "\xff", "refused", "far"),
	}
	if round, _ := p.plan(s); !slices.Equal(pairs(round), []string{"t:far"}) {
		t.Errorf("paired %q", pairs(round))
	}
	s.now += coolDownMs
	if round, _ := p.plan(s); !slices.Equal(pairs(round), []string{"t:refused"}) {
		t.Errorf("after the cool-down, paired %q", pairs(round))
	}
}

func TestHopelessOldTripsDoNotUseUpEveryRound(t *testing.T) {
	s := situation{now: start, settings: settings.Defaults(), trips: []*dispatch.Trip{searching("young", start)}}
	for i := range 25 {
		old := searching(fmt.Sprint("old", i), start-1000)
		old.Pickup.Lat = float64(1 + i)
		s.trips = append(s.trips, old)
	}
	p := newPlanner(1)
	var paired []string
	for range 3 {
		searches := 0
		s.search = func(q positions.Query) ([]positions.Neighbor, bool) {
			found, _ := lineUp("dan")(q)
			searches++
			return found, searches <= 20
		}
		round, _ := p.plan(s)
		paired = append(paired, pairs(round)...)
		s.now += 250
	}
	if !slices.Equal(paired, []string{"young:dan"}) {
		t.Errorf("three rounds that each searched for ten trips paired %v", paired)
	}
}

func crowd(n int) (trips []*dispatch.Trip) {
	for i := range n {
		trip := searching(fmt.Sprint("t", i), start-int64(n-i))
		trip.Pickup = geo.Point{Lat: float64(i%71) / 3000, Lng: float64(i%73) / 3000}
		trips = append(trips, trip)
	}
	return trips
}

func TestThousandsOfTripsAndFewDriversNeedFewSearches(t *testing.T) {
	s := situation{now: start, settings: settings.Defaults(), trips: crowd(5000)}
	searches := 0
	s.search = func(q positions.Query) ([]positions.Neighbor, bool) {
		searches++
		return lineUp("dan", "eve")(q)
	}
	if round, _ := newPlanner(1).plan(s); len(round.Pairings) != 2 || searches != 2 {
		t.Errorf("%d searches paired %v", searches, pairs(round))
	}
}

func TestEveryTripGetsATurnBehindThousandsThatCannotBeServed(t *testing.T) {
	s := situation{now: start, settings: settings.Defaults(), trips: crowd(3000), search: lineUp("dan")}
	for _, trip := range s.trips[:2999] {
		trip.Seats = 9
	}
	p := newPlanner(1)
	for range 5 {
		if round, _ := p.plan(s); slices.Equal(pairs(round), []string{"t2999:dan"}) {
			return
		}
		s.now += 250
	}
	t.Error("the newest trip was never offered")
}

func TestAPlanIsFetchedOncePerVersion(t *testing.T) {
	record := &dispatch.Driver{ID: "dan", PlanVersion: 3, Holds: []dispatch.Hold{{TripID: "now", Stage: dispatch.InProgress, Kind: dispatch.Ride, Seats: 1}}}
	fetches, p := 0, newPlanner(1)
	s := situation{now: start, settings: settings.Defaults(), trips: []*dispatch.Trip{searching("next", start)}}
	s.search = func(q positions.Query) ([]positions.Neighbor, bool) {
		if !q.OnlyBusy {
			return nil, true
		}
		return []positions.Neighbor{{ID: "dan", Seats: 4, Busy: true, PlanVersion: record.PlanVersion}}, true
	}
	s.drivers = func([]string) []positions.Driver {
		fetches++
		return []positions.Driver{{ID: "dan", Record: new(*record)}}
	}
	for _, version := range []uint64{3, 3, 4} {
		record.PlanVersion, s.now = version, s.now+250
		round, _ := p.plan(s)
		if len(round.Pairings) != 1 || round.Pairings[0].Slot != (dispatch.Slot{PlanVersion: version, Pickup: 1, Dropoff: 2}) {
			t.Fatalf("at version %d: %+v", version, round.Pairings)
		}
	}
	if fetches != 2 {
		t.Errorf("%d fetches for two versions", fetches)
	}
}

func TestADistantCarIsSentBeforeABookingStartsToSearch(t *testing.T) {
	booking := searching("t", start)
	// 6 km is 20 minutes.
	booking.Status, booking.Pickup.Lat, booking.PickupAt = dispatch.Scheduled, -6000/111_195.0, start+30*60_000
	s, p := situation{now: start, settings: settings.Defaults(), trips: []*dispatch.Trip{booking}, search: lineUp("dan")}, newPlanner(1)
	round, nextAt := p.plan(s)
	for len(round.Pairings)+len(round.Due) == 0 {
		s.now = nextAt
		round, nextAt = p.plan(s)
	}
	if spareS := (booking.PickupAt-s.now)/1000 - 20*60; spareS < 50 || spareS > 60 || !round.Pairings[0].Wake {
		t.Errorf("with %d s to spare: %+v", spareS, round)
	}
}

func BenchmarkRoundOf5000TripsAnd500Drivers(b *testing.B) {
	ids := make([]string, 500)
	for i := range ids {
		ids[i] = fmt.Sprint("d", i)
	}
	s := situation{now: start, settings: settings.Defaults(), trips: crowd(5000), search: lineUp(ids...)}
	for b.Loop() {
		newPlanner(1).plan(s)
	}
}

// Each round, one trip leaves and a new one comes.
func BenchmarkRoundOf24000TripsAndNoDriver(b *testing.B) {
	p, s := newPlanner(1), situation{now: start, settings: settings.Defaults(), trips: crowd(24_000), search: lineUp()}
	s.settings.SearchTimeoutS = 1e9
	rand.Shuffle(len(s.trips), reflect.Swapper(s.trips))
	p.plan(s)
	for i := 0; b.Loop(); i++ {
		s.now += 250
		s.trips[i%len(s.trips)] = searching(fmt.Sprint("new", i), s.now)
		p.plan(s)
	}
}

func TestABookingThatTheClockJumpedOverWaitsUntilTheJumpIsConfirmed(t *testing.T) {
	const day = 86_400_000
	booking := searching("t", start)
	booking.Status, booking.PickupAt = dispatch.Scheduled, start+day
	s := situation{now: start + 30*day, confirmed: start, settings: settings.Defaults(), trips: []*dispatch.Trip{booking}, search: lineUp("dan")}
	p := newPlanner(1)
	if round, nextAt := p.plan(s); len(round.Due)+len(round.Pairings) > 0 || nextAt != s.now+lookAheadMs {
		t.Errorf("in doubt: %+v, and next in %d ms", round, nextAt-s.now)
	}
	s.confirmed = s.now
	if round, _ := p.plan(s); len(round.Due) != 1 {
		t.Errorf("confirmed: %+v", round)
	}
}
