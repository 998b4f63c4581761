package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

// federate puts the clean history in the west, gives ann a later trip in the east, and parts the regions from 1 s to 2 s.
func federate(h *History) {
	abroad := newStory("abroad", "abe", 710).
		then(720, client.TripOffered, client.BySystem, "ann", "").
		then(750, client.TripCancelled, client.ByRider, "ann", "")
	withTrip(abroad, abroad.call(700, Request, "", 1), abroad.call(745, Cancel, "", 3))(h)
	h.Began, h.Duration = time.UnixMilli(0), 5*time.Second
	h.RegionOf = map[string]string{"ride": "west", "abroad": "east", "rival": "east"}
	h.Residents = map[string][]string{"west": nil, "east": {"ann"}}
	h.Separations = []Separation{{From: time.Second, Until: 2 * time.Second, Healed: 2 * time.Second, Working: []string{"west"}}}
}

func federated(spoils ...func(*History)) func(*History) {
	return func(h *History) {
		federate(h)
		for _, spoil := range spoils {
			spoil(h)
		}
	}
}

// expectVerdicts takes a violation with no checks for a history that must pass.
func expectVerdicts(t *testing.T, cases []violation) {
	for _, c := range cases {
		if c.checks != "" {
			expectViolations(t, []violation{c})
			continue
		}
		h := clean()
		if c.spoil(h); !Check(h).Passed() {
			t.Errorf("%s: %s", c.name, Check(h))
		}
	}
}

func TestADriverIsPromisedByOneRegion(t *testing.T) {
	// One region could chain it behind the ride.
	chained := rival(600, 650)
	twice := withTrip(chained, chained.call(0, Request, "", 1), chained.call(645, Cancel, "", 3))
	parted := func(fromTick, healedTick time.Duration, s Separation) func(*History) {
		s.From, s.Until, s.Healed = fromTick*ms, fromTick*ms, healedTick*ms
		return func(h *History) { h.Separations = []Separation{s} }
	}
	reclaim := Separation{Dead: "west", Reclaimed: true}
	forgotten := withCalls(driverCall(850, ReadDriver, client.Driver{Status: client.DriverAvailable}))

	expectVerdicts(t, []violation{
		{"one region after the other", "", federate},
		{"both at once", "double booking", federated(twice)},
		{"a newcomer, during the cut", "", federated(twice, parted(0, 620, Separation{Newcomer: "ann"}))},
		{"a newcomer, after the healing", "double booking", federated(twice, parted(0, 580, Separation{Newcomer: "ann"}))},
		{"somebody else is the newcomer", "double booking", federated(twice, parted(0, 620, Separation{Newcomer: "bob"}))},
		{"a trip left open before a reclaim", "", federated(twice, parted(560, 620, reclaim))},
		{"a region died, and nobody reclaimed", "double booking", federated(twice, parted(560, 620, Separation{Dead: "west"}))},
		{"a new trip in the region that returned", "double booking", federated(twice, parted(1, 620, reclaim))},
		{"an offer after the region has returned", "double booking", federated(twice, parted(560, 580, reclaim))},
		{"a shift dies with its region", "", federated(forgotten, parted(830, 840, reclaim))},
		{"a shift is lost after a reclaim", "lost shift", federated(forgotten, parted(780, 840, reclaim))},
		{"a driver ends in both", "bad residence", federated(func(h *History) { h.Residents["west"] = []string{"ann"} })},
		{"a driver ends in neither", "bad residence", federated(func(h *History) { h.Residents["east"] = nil })},
		{"an inland call needs the other region", "stalled region", federated(withCalls(Call{
			Op: Heartbeat, Region: "west", Inland: true, Invoked: 1500 * ms, Problem: &client.Problem{Status: 503, Code: "region_unreachable"},
		}))},
		{"nobody crosses", "too little work", federated(func(h *History) { h.RegionOf["abroad"] = "west" })},
	})
}

func TestInlandTripsKeepTheirPace(t *testing.T) {
	inland := func(c Call) Call {
		c.Region, c.Inland = "west", true
		return c
	}
	pulses := func(n int, atTick time.Duration) []Call {
		return slices.Repeat([]Call{{Op: Pulse, Region: "west", Invoked: atTick * ms, Returned: atTick * ms, Done: true}}, n)
	}
	trips := func(n, atTick int) []Call {
		return slices.Repeat([]Call{inland(ride.call(atTick, Complete, "ann", 7))}, n)
	}
	late := newStory("late", "rob", 1100).then(1900, client.TripOffered, client.BySystem, "ann", "")
	booking, healthy := []Call{inland(late.call(1090, Request, "", 1))}, slices.Concat(pulses(40, 500), trips(10, 500))

	for name, c := range map[string]struct {
		stalled bool
		calls   []Call
	}{
		"the pace holds":           {false, slices.Concat(healthy, pulses(40, 1500), trips(8, 1500))},
		"the pace falls":           {true, slices.Concat(healthy, pulses(40, 1500), trips(3, 1500))},
		"the machine is starved":   {false, slices.Concat(healthy, pulses(4, 1500), booking)},
		"a search stalls":          {true, slices.Concat(pulses(13, 1500), booking)},
		"a call from abroad fails": {false, []Call{refused(ride.call(1500, Read, "", 0), 503, "region_unreachable")}},
	} {
		h := clean()
		federated(withTrip(late, c.calls...))(h)
		stalled := false
		checkLocalTrips(index(h), func(string, ...any) { stalled = true })
		if stalled != c.stalled {
			t.Errorf("%s: stalled is %v", name, stalled)
		}
	}
}
