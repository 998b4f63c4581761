package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
)

// A region has stalled if it completes under a third of the inland trips that its pulse
// promises. Where that is fewer than fewestExpected, chance could explain it. It has also
// stalled if an inland trip, for which a car is always free, has no offer within longestSearch pulses.
const (
	stallFactor    = 3
	fewestExpected = 6
	longestSearch  = 12
)

// reclaimedFor is about how soon a reclaimed driver can be handed back.
const reclaimedFor = 12 * time.Second

// Separation is a time in which two regions were kept apart.
type Separation struct {
	// They were certainly apart From one time Until another. After a reclaim or a Newcomer, they had heard each other again by Healed.
	From   time.Duration `json:"from_ns"`
	Until  time.Duration `json:"until_ns"`
	Healed time.Duration `json:"healed_ns"`
	// OneWay says that one could still call the other.
	OneWay bool `json:"one_way,omitempty"`
	// Dead is the region whose nodes were killed, if any. Reclaimed says that the other took its drivers.
	Dead      string `json:"dead,omitempty"`
	Reclaimed bool   `json:"reclaimed,omitempty"`
	// Newcomer is a driver who was first heard on both sides.
	Newcomer string `json:"newcomer,omitempty"`
	// Working names the regions whose inland trips had to go on.
	Working []string `json:"working"`
}

func (s Separation) holds(moment time.Duration) bool { return s.From <= moment && moment <= s.Until }

// conflictAcross describes two assignments that overlap in different regions. No plan can hold both.
func (r record) conflictAcross(all []assignment, measure func(assignment) span) string {
	spans := make([]span, len(all))
	for i, t := range all {
		spans[i] = measure(t)
		for _, other := range spans[:i] {
			here, there := r.RegionOf[t.trip.ID], r.RegionOf[other.trip.ID]
			if here != there && max(spans[i].from, other.from) < min(spans[i].until, other.until) && !r.excused(t, other.assignment) {
				return fmt.Sprintf("trip %s in the %s and trip %s in the %s at once", other.trip.ID, there, t.trip.ID, here)
			}
		}
	}
	return ""
}

// excused reports whether two regions may have promised a driver: one who was new during a cut, or one who
// was reclaimed from a trip. Both promises must be from before the regions had heard each other again.
func (r record) excused(a, b assignment) bool {
	first, second := a.trip.History[a.first-1], b.trip.History[b.first-1]
	return slices.ContainsFunc(r.Separations, func(s Separation) bool {
		return max(first.Time.Sub(r.Began), second.Time.Sub(r.Began)) <= s.Healed &&
			(s.Newcomer == first.DriverID || r.strandedBy(s, a.trip) || r.strandedBy(s, b.trip))
	})
}

// strandedBy reports whether a trip was open in a region when that died, and lost its drivers.
func (r record) strandedBy(s Separation, trip client.Trip) bool {
	return s.Reclaimed && r.RegionOf[trip.ID] == s.Dead && trip.History[0].Time.Sub(r.Began) <= s.From &&
		(!trip.Status.Ended() || trip.History[len(trip.History)-1].Time.Sub(r.Began) >= s.From)
}

func (r record) stranded(trip client.Trip) bool {
	return slices.ContainsFunc(r.Separations, func(s Separation) bool { return r.strandedBy(s, trip) })
}

// reclaimedBetween reports whether a change to a shift may have died with its region before it was read.
func (r record) reclaimedBetween(changed, read time.Duration) bool {
	return slices.ContainsFunc(r.Separations, func(s Separation) bool { return s.Reclaimed && changed <= s.From && s.From <= read })
}

// checkResidences checks that each driver has ended in exactly one region.
func checkResidences(r record, report reporter) {
	for i := 0; r.Residents != nil && i < len(r.Drivers); i++ {
		if id := r.Drivers[i].Driver.ID; len(r.regionsWith(id)) != 1 {
			report("driver %s belongs to the regions %q", id, r.regionsWith(id))
		}
	}
}

func (r record) regionsWith(driverID string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Residents)), func(region string) bool { return !slices.Contains(r.Residents[region], driverID) })
}

// checkLocalTrips checks that a region's inland trips neither need the other region nor slow down without it.
// It measures time in pulses, so that a starved machine, or a node that is still recovering, is not taken for a stall.
func checkLocalTrips(r record, report reporter) {
	for _, region := range slices.Sorted(maps.Keys(r.Residents)) {
		for _, c := range r.Calls {
			if p := c.Problem; c.Inland && p != nil && c.Region == region && r.isAlone(region, c.Invoked) && p.Code == "region_unreachable" {
				report("%s answered an inland %s at %v with: %v", c.Node, c.Op, c.Returned, p)
			}
			if c.Inland && c.Op == Request && c.Region == region && c.Succeeded() && r.pulsesWaited(r.final[c.Trip.ID], region) > longestSearch {
				report("the inland trip %s had no offer while the %s was without the other region", c.Trip.ID, region)
			}
		}
		healthy, alone := r.paces(region)
		if expected := healthy.trips * alone.pulses / max(1, healthy.pulses); expected >= fewestExpected && alone.trips*stallFactor < expected {
			report("the %s completed %d inland trips without the other region, and %d are due at its healthy pace", region, alone.trips, expected)
		}
	}
}

func (r record) isAlone(region string, moment time.Duration) bool {
	return slices.ContainsFunc(r.Separations, func(s Separation) bool { return s.holds(moment) && slices.Contains(s.Working, region) })
}

// isHealthy reports whether a region was unharmed and linked, and had its own drivers.
func (r record) isHealthy(region string, moment time.Duration) bool {
	harms := func(f Fault) bool { return f.Region == region && f.Start <= moment && moment <= f.End }
	parts := func(s Separation) bool {
		return s.holds(moment) || s.Reclaimed && s.Dead == region && s.From <= moment && moment <= s.From+reclaimedFor
	}
	return !slices.ContainsFunc(r.Faults, harms) && !slices.ContainsFunc(r.Separations, parts)
}

// pulsesWaited counts the region's pulses, while it was alone, during a trip's first search.
func (r record) pulsesWaited(trip client.Trip, region string) int {
	if len(trip.History) < 2 {
		return 0 // checkSettled or checkDurable reports it
	}
	from, until := trip.History[0].Time.Sub(r.Began), trip.History[1].Time.Sub(r.Began)
	return count(r.Calls, func(c Call) bool {
		return c.Op == Pulse && c.Done && c.Region == region && from <= c.Invoked && c.Returned <= until && r.isAlone(region, c.Returned)
	})
}

// pace is what a region did in some of the time.
type pace struct{ trips, pulses int }

// paces counts while the region was healthy, and while it was on its own.
func (r record) paces(region string) (healthy, alone pace) {
	for _, c := range r.Calls {
		if c.Region != region || !c.Succeeded() || c.Returned > r.Duration {
			continue
		}
		counted := &healthy
		if r.isAlone(region, c.Returned) {
			counted = &alone
		} else if !r.isHealthy(region, c.Returned) {
			continue
		}
		if c.Op == Pulse {
			counted.pulses++
		} else if c.Op == Complete && c.Inland && !isRetry(c, r.callsOn[c.TripID]) {
			counted.trips++
		}
	}
	return healthy, alone
}

// crossings counts the drivers who had trips in both regions.
func (r record) crossings() (n int) {
	for _, all := range assignmentsByDriver(r.Trips) {
		if slices.ContainsFunc(all, func(t assignment) bool { return r.RegionOf[t.trip.ID] != r.RegionOf[all[0].trip.ID] }) {
			n++
		}
	}
	return n
}

func describeRegions(r record) string {
	const step = 10 * time.Millisecond
	parts := []string{fmt.Sprintf("%d drivers worked in both", r.crossings())}
	for _, region := range slices.Sorted(maps.Keys(r.Residents)) {
		var healthyFor, aloneFor time.Duration
		for moment := time.Duration(0); moment < r.Duration; moment += step {
			if r.isAlone(region, moment) {
				aloneFor += step
			} else if r.isHealthy(region, moment) {
				healthyFor += step
			}
		}
		if healthy, alone := r.paces(region); aloneFor > 0 {
			parts = append(parts, fmt.Sprintf("the %s did %.1f inland trips a second alone, and %.1f when healthy",
				region, float64(alone.trips)/aloneFor.Seconds(), float64(healthy.trips)/healthyFor.Seconds()))
		}
	}
	return strings.Join(parts, "; ")
}
