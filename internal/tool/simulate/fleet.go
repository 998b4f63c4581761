package simulate

import (
	"cmp"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/tool/motion"
)

// journey is a car's current leg, and its schedule from there.
type journey struct {
	motion.Leg
	at       roads.Origin
	arrivals []int64 // at each of the car's stops
	onBoard  int
}

// odometer adds up the whole fleet's driving.
type odometer struct {
	totalM, emptyM float64
	hintM          float64 // the part of emptyM that followed hints
	riderM         float64 // each metre once for every rider on board
}

// driveUntil serves every stop that is due, and moves each car to where it is now.
func (w *world) driveUntil(now int64) {
	for i := range w.cars {
		car, j := &w.cars[i], &w.journeys[i]
		for len(j.arrivals) > 0 && j.arrivals[0] <= now {
			w.serveStop(i)
		}
		j.at = j.Origin(time.Duration(now) * time.Millisecond)
		if onRoads, ok := w.drives.(*travel.Roads); ok && j.at.Moving {
			onRoads.Steer(j.at.Point, j.at.HeadingDeg)
		}
		if car.Point = j.at.Point; car.MoveTo != nil && car.Point == *car.MoveTo {
			w.reroute(i, now, nil, nil)
		}
	}
}

func (w *world) serveStop(i int) {
	car, j := &w.cars[i], &w.journeys[i]
	stop, at := car.Stops[0], j.arrivals[0]
	car.Point, car.Stops, j.arrivals = stop.Point, car.Stops[1:], j.arrivals[1:]
	j.at = roads.Origin{Point: stop.Point}
	w.endLeg(i, j.ArrivesAt)
	w.startLeg(i, at)
	if stop.Type == dispatch.DropoffStop {
		w.ride(stop.TripID).DropoffMs = at
		j.onBoard--
		return
	}
	w.ride(stop.TripID).PickupMs = at
	j.onBoard++
	for k := range car.Stops {
		if car.Stops[k].TripID == stop.TripID {
			car.Stops[k].PickedUpAt = at
		}
	}
}

// endLeg adds the drive until a time to the odometer.
func (w *world) endLeg(i int, at time.Duration) {
	car, j := &w.cars[i], &w.journeys[i]
	metres := j.DrivenM(at)
	w.odometer.totalM += metres
	w.odometer.riderM += metres * float64(j.onBoard)
	if j.onBoard == 0 {
		w.odometer.emptyM += metres
	}
	if car.MoveTo != nil {
		w.odometer.hintM += metres
	}
}

// startLeg heads for the car's next stop, or else its hint.
func (w *world) startLeg(i int, now int64) {
	car := &w.cars[i]
	to := *cmp.Or(car.MoveTo, &car.Point)
	if len(car.Stops) > 0 {
		to = car.Stops[0].Point
	}
	w.journeys[i].Leg = w.ground().Drive(w.journeys[i].at, to, time.Duration(now)*time.Millisecond)
}

// reroute gives a car a new plan or a new hint; with neither, it parks.
func (w *world) reroute(i int, now int64, stops []match.Stop, moveTo *geo.Point) {
	car, j := &w.cars[i], &w.journeys[i]
	if j.at.Moving && len(car.Stops) > 0 && len(stops) > 0 && car.Stops[0].Point == stops[0].Point {
		// It drives on: a new route would start the turn that it is making afresh.
		car.Stops, j.arrivals = stops, match.Arrivals(w.drives, j.arrivals[0], stops[0].Point, stops)
		return
	}
	w.endLeg(i, time.Duration(now)*time.Millisecond)
	car.Stops, car.MoveTo = stops, moveTo
	w.startLeg(i, now)
	j.arrivals = match.Arrivals(w.drives, now, car.Point, stops)
}

// finish drives on until the last drop-off, and parks every car.
func (w *world) finish() {
	var end int64
	for _, j := range w.journeys {
		if end = max(end, j.DepartsAt.Milliseconds()); len(j.arrivals) > 0 {
			end = max(end, j.arrivals[len(j.arrivals)-1])
		}
	}
	w.driveUntil(end)
	for i := range w.cars {
		w.reroute(i, end, nil, nil)
	}
}
