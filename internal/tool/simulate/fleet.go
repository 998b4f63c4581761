package simulate

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
)

// journey is a car's progress since it last stopped or turned.
type journey struct {
	from     geo.Point
	leftAt   int64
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
	metresPerMs := w.SpeedKmh / 3600
	for i := range w.cars {
		car, j := &w.cars[i], &w.journeys[i]
		for len(j.arrivals) > 0 && j.arrivals[0] <= now {
			w.serveStop(i)
		}
		drivenM := float64(now-j.leftAt) * metresPerMs
		if len(car.Stops) > 0 {
			car.Point = geo.Toward(j.from, car.Stops[0].Point, drivenM)
		} else if car.MoveTo != nil {
			if car.Point = geo.Toward(j.from, *car.MoveTo, drivenM); car.Point == *car.MoveTo {
				w.reroute(i, now, nil, nil)
			}
		}
	}
}

func (w *world) serveStop(i int) {
	car, j := &w.cars[i], &w.journeys[i]
	stop, at := car.Stops[0], j.arrivals[0]
	car.Point, car.Stops, j.arrivals = stop.Point, car.Stops[1:], j.arrivals[1:]
	w.endLeg(i, at)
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

// endLeg counts the drive to where the car now is, and begins the next leg there.
func (w *world) endLeg(i int, now int64) {
	car, j := &w.cars[i], &w.journeys[i]
	metres := geo.DistanceM(j.from, car.Point)
	w.odometer.totalM += metres
	w.odometer.riderM += metres * float64(j.onBoard)
	if j.onBoard == 0 {
		w.odometer.emptyM += metres
	}
	if car.MoveTo != nil {
		w.odometer.hintM += metres
	}
	j.from, j.leftAt = car.Point, now
}

// reroute gives a car a new plan or a new hint; with neither, it parks.
func (w *world) reroute(i int, now int64, stops []match.Stop, moveTo *geo.Point) {
	w.endLeg(i, now)
	car := &w.cars[i]
	car.Stops, car.MoveTo = stops, moveTo
	w.journeys[i].arrivals = match.Arrivals(w.options.Travel, now, car.Point, stops)
}

// finish drives on until the last drop-off, and parks every car.
func (w *world) finish() {
	var end int64
	for _, j := range w.journeys {
		if end = max(end, j.leftAt); len(j.arrivals) > 0 {
			end = max(end, j.arrivals[len(j.arrivals)-1])
		}
	}
	w.driveUntil(end)
	for i := range w.cars {
		w.reroute(i, end, nil, nil)
	}
}
