package matcher

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/settings"
	"github.com/hailring/hailring/ring"
)

const start = 1_000_000

func searching(id string, createdAt int64) *dispatch.Trip {
	return &dispatch.Trip{ID: id, Status: dispatch.Searching, CreatedAt: createdAt, SearchFrom: createdAt, Request: dispatch.Request{Seats: 1}}
}

// lineUp puts drivers in a row, nearest first, from the point (0, 0).
func lineUp(ids ...string) searchFunc {
	return func(center geo.Point, radiusM float64, _ int) (found []match.Driver, _ bool) {
		for i, id := range ids {
			if at := (geo.Point{Lat: float64(i) / 1000}); geo.DistanceM(center, at) <= radiusM {
				found = append(found, match.Driver{ID: id, Point: at})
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
	s := situation{trips: []*dispatch.Trip{searching("a", start-1), searching("b", start-2), searching("c", start)}, settings: settings.Defaults(), search: lineUp("dan", "eve")}
	for _, step := range []struct {
		now  int64
		want []string
	}{{start, []string{"b:dan", "a:eve"}}, {start + 249, nil}, {start + 250, []string{"b:dan", "a:eve"}}} {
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
		s.search = func(center geo.Point, radiusM float64, limit int) ([]match.Driver, bool) {
			found, _ := lineUp("dan")(center, radiusM, limit)
			searches++
			return found, searches <= 10
		}
		round, _ := p.plan(s)
		paired = append(paired, pairs(round)...)
		s.now += 250
	}
	if !slices.Equal(paired, []string{"young:dan"}) || p.passed != nil {
		t.Errorf("three rounds of ten searches paired %v, and left %d trips aside", paired, len(p.passed))
	}
}
