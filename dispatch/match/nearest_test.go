package match_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
)

// city is a fleet that is searched by brute force.
type city struct {
	rand     *rand.Rand
	degrees  float64
	drivers  []match.Driver
	searches int
}

func newCity(seed uint64, degrees float64, drivers int) *city {
	c := &city{rand: rand.New(rand.NewPCG(seed, 0)), degrees: degrees}
	for i := range drivers {
		c.drivers = append(c.drivers, match.Driver{ID: fmt.Sprint("d", i), Point: c.point()})
	}
	return c
}

func (c *city) point() geo.Point {
	return geo.Point{Lat: 40 + c.rand.Float64()*c.degrees, Lng: -74 + c.rand.Float64()*c.degrees}
}

func (c *city) trips(n int) []*dispatch.Trip {
	trips := make([]*dispatch.Trip, n)
	for i := range trips {
		trips[i] = &dispatch.Trip{ID: fmt.Sprint("t", i), Request: dispatch.Request{Pickup: c.point(), Seats: 1}}
	}
	return trips
}

func (c *city) search(center geo.Point, radiusM float64, limit int) ([]match.Driver, bool) {
	c.searches++
	type candidate struct {
		match.Driver
		distanceM float64
	}
	var candidates []candidate
	for _, d := range c.drivers {
		if m := geo.DistanceM(center, d.Point); m <= radiusM {
			candidates = append(candidates, candidate{d, m})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.distanceM, b.distanceM) })
	var found []match.Driver
	for _, d := range candidates[:min(limit, len(candidates))] {
		found = append(found, d.Driver)
	}
	return found, true
}

func (c *city) bruteForce(trips []*dispatch.Trip, fleet match.Fleet) (pairings []dispatch.Pairing) {
	taken := map[string]bool{}
	for _, t := range trips {
		near, _ := c.search(t.Pickup, fleet.MaxPickupM, len(c.drivers))
		near = slices.DeleteFunc(near, func(d match.Driver) bool { return taken[d.ID] || fleet.Busy(d.ID) || slices.Contains(t.Excluded, d.ID) })
		slices.SortStableFunc(near, func(a, b match.Driver) int { return slices.Index(t.Lapsed, a.ID) - slices.Index(t.Lapsed, b.ID) })
		if len(near) > 0 && t.Seats <= dispatch.DefaultSeats {
			taken[near[0].ID] = true
			pairings = append(pairings, dispatch.Pairing{TripID: t.ID, DriverID: near[0].ID, Attempt: 1})
		}
	}
	return pairings
}

// The nearest drivers are the ones who have declined or lapsed, as in life.
func TestNearestEqualsBruteForce(t *testing.T) {
	for seed := range uint64(60) {
		c := newCity(seed, []float64{0.01, 0.1, 1}[seed%3], []int{3, 20, 60, 250}[seed%4])
		trips := c.trips(40)
		for _, trip := range trips {
			trip.Seats += c.rand.IntN(20) / 19 * 4
			near, _ := c.search(trip.Pickup, 50_000, []int{0, 2, 30, 150}[c.rand.IntN(4)])
			for _, d := range near {
				if c.rand.IntN(4) == 0 {
					trip.Lapsed = slices.Insert(trip.Lapsed, c.rand.IntN(len(trip.Lapsed)+1), d.ID)
				} else {
					trip.Excluded = append(trip.Excluded, d.ID)
				}
			}
		}
		fleet := match.Fleet{Search: c.search, MaxPickupM: []float64{2000, 20_000}[seed/12%2], Busy: func(id string) bool { return id[len(id)-1] == '7' }}
		got, considered := match.Nearest(trips, fleet)
		if want := c.bruteForce(trips, fleet); !slices.Equal(got, want) || considered != len(trips) {
			t.Fatalf("seed %d: considered %d and got\n%v, want\n%v", seed, considered, got, want)
		}
	}
}

func TestManyTripsAndFewDriversNeedFewSearches(t *testing.T) {
	for _, drivers := range []int{0, 10, 100} {
		c := newCity(1, 0.2, drivers)
		pairings, _ := match.Nearest(c.trips(5000), match.Fleet{Search: c.search, MaxPickupM: 20_000})
		if len(pairings) != drivers || c.searches > 100 {
			t.Errorf("%d drivers: %d pairings from %d searches", drivers, len(pairings), c.searches)
		}
	}
}

func TestARoundSaysWhereItStopped(t *testing.T) {
	c := newCity(1, 10, 0)
	search := func(center geo.Point, radiusM float64, limit int) ([]match.Driver, bool) {
		found, _ := c.search(center, radiusM, limit)
		return found, c.searches <= 3
	}
	if _, considered := match.Nearest(c.trips(10), match.Fleet{Search: search, MaxPickupM: 1000}); considered != 3 {
		t.Errorf("considered %d trips far apart with three searches", considered)
	}
}

func BenchmarkWaitingTripsWithTenDrivers(b *testing.B) {
	c := newCity(1, 0.2, 10)
	trips := c.trips(5000)
	for b.Loop() {
		match.Nearest(trips, match.Fleet{Search: c.search, MaxPickupM: 20_000})
	}
}
