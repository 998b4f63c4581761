package dispatch_test

import (
	"maps"
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// sighting moves the clock on, so that no two drivers enter together.
func (w *world) sighting(driverID, airportID string) dispatch.Command {
	w.now++
	return dispatch.Command{Sightings: []dispatch.Sighting{{DriverID: driverID, AirportID: airportID, AtUs: w.now * 1000}}}
}

func (w *world) queue(airportID string) []string {
	entered := w.at(airportID).queue
	return slices.SortedFunc(maps.Keys(entered), func(a, b string) int {
		return dispatch.QueueEntry{DriverID: a, EnteredUs: entered[a]}.Compare(dispatch.QueueEntry{DriverID: b, EnteredUs: entered[b]})
	})
}

// checkQueues holds each queue to what the homes say, once their messages have arrived.
func (w *world) checkQueues(drivers []string, airports ...string) {
	for _, id := range drivers {
		d := w.driver(id)
		for _, airportID := range airports {
			if slices.ContainsFunc(w.inFlight, func(e envelope) bool { return e.from == id && e.to == airportID }) {
				continue
			}
			var wantUs int64
			if status := d.Status(); d != nil && d.QueuePlace.AirportID == airportID && status != dispatch.DriverOnTrip {
				wantUs = d.QueuePlace.EnteredUs
			}
			if gotUs := w.at(airportID).queue[id]; gotUs != wantUs {
				w.t.Fatalf("%s lists %s from %d, but the home has %+v", airportID, id, gotUs, d)
			}
		}
		if d != nil && d.QueuePlace.AirportID != "" && (d.Offline || len(d.Holds) > 0 && d.Holds[0].Stage == dispatch.InProgress) {
			w.t.Fatalf("%+v still has a place", d)
		}
	}
}
