package matching

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
)

func TestANamedDriverGoesFirstAndIsNotWaitedForInVain(t *testing.T) {
	const minute = 60_000
	// At 18 km/h, ann is 19 minutes from the pickup.
	ann := func(record *dispatch.Driver) []positions.Driver {
		return []positions.Driver{{ID: "ann", Location: &positions.Fix{Point: geo.Point{Lat: 0.05}}, Record: record}}
	}
	holding := func(stage dispatch.Status) []positions.Driver {
		return ann(&dispatch.Driver{ID: "ann", Holds: []dispatch.Hold{{TripID: "other", Stage: stage, Kind: dispatch.Ride, Seats: 1}}})
	}
	for name, c := range map[string]struct {
		home             []positions.Driver
		searchedMs, inMs int64
		lapsed           []string
		want             string
	}{
		"free":                          {home: ann(nil), want: "t:ann"},
		"offline":                       {home: ann(&dispatch.Driver{Offline: true}), want: "t:near"},
		"silent":                        {home: []positions.Driver{{ID: "ann"}}, want: "t:near"},
		"on another ride":               {home: holding(dispatch.Accepted), want: "t:near"},
		"let the offer lapse":           {home: ann(nil), lapsed: []string{"ann"}, want: "t:near"},
		"answering an offer":            {home: holding(dispatch.Offered), searchedMs: minute - 1},
		"still answering offers":        {home: holding(dispatch.Offered), searchedMs: minute, want: "t:near"},
		"her home does not answer":      {searchedMs: minute - 1},
		"her home never answers":        {searchedMs: minute, want: "t:near"},
		"booked, and need not set out":  {home: ann(nil), inMs: 25 * minute},
		"booked, and must set out soon": {home: ann(nil), inMs: 19 * minute, want: "t:ann"},
	} {
		trip := searching("t", start-c.searchedMs)
		trip.NamedDriverID, trip.Lapsed, trip.History = "ann", c.lapsed, []dispatch.Change{{At: trip.CreatedAt}}
		if c.inMs != 0 {
			trip.Status, trip.PickupAt = dispatch.Scheduled, start+c.inMs
		}
		round, _ := newPlanner(1).plan(situation{
			now: start, confirmed: start, trips: []*dispatch.Trip{trip}, settings: settings.Defaults(), search: lineUp("near"),
			drivers: func([]string) []positions.Driver { return c.home },
		})
		if got := strings.Join(pairs(round), " "); got != c.want {
			t.Errorf("%s: paired %q, want %q", name, got, c.want)
		}
	}
}
