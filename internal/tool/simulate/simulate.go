// Package simulate runs a trip file through package match in virtual time, with
// no cluster. A run is deterministic, and no decision sees a later request.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/tool/motion"
	"github.com/hailring/hailring/internal/tool/progress"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const (
	maxDrivers = 200_000
	never      = math.MaxInt64
	// hintIntervalMs is the least time between two sets of hints.
	hintIntervalMs = 15_000
)

// Config is a fleet and its rules. Error messages call the fields by their
// command-line flags.
type Config struct {
	Drivers   int
	Policy    match.Policy
	SpeedKmh  float64
	MaxWait   time.Duration // from request to pickup
	Pool      bool
	Seats     int
	MaxDetour float64
	// MatchInterval is the least time between two rounds.
	MatchInterval time.Duration
	// Roads is what the cars drive on, and may be nil.
	Roads *roads.Map
	// IgnoreRoads has the matcher go by great circles, as a cluster with no map does.
	IgnoreRoads bool
}

// Check refuses a Config that cannot be run.
func (c Config) Check() error {
	switch {
	case c.Drivers < 1 || c.Drivers > maxDrivers:
		return fmt.Errorf("--drivers must be from 1 to %d, not %d", maxDrivers, c.Drivers)
	case c.Policy != match.Batch && c.Policy != match.NearestFirst:
		return fmt.Errorf("--policy must be %s or %s, not %q", match.Batch, match.NearestFirst, c.Policy)
	case !(c.SpeedKmh >= 0.1 && c.SpeedKmh <= 1e6):
		return fmt.Errorf("--speed-kmh must be from 0.1 to 1000000, not %v", c.SpeedKmh)
	case c.MaxWait < time.Millisecond || c.MaxWait > 24*time.Hour:
		return fmt.Errorf("--max-wait must be from 1ms to 24h, not %v", c.MaxWait)
	case c.Seats < 1 || c.Seats > 100:
		return fmt.Errorf("--seats must be from 1 to 100, not %d", c.Seats)
	case !(c.MaxDetour >= 0 && c.MaxDetour <= 10):
		return fmt.Errorf("--max-detour must be from 0 to 10, where 0.4 means 40%%, not %v", c.MaxDetour)
	case c.MatchInterval < time.Millisecond || c.MatchInterval > time.Hour:
		return fmt.Errorf("--match-interval must be from 1ms to 1h, not %v", c.MatchInterval)
	case c.IgnoreRoads && c.Roads == nil:
		return errors.New("--match-by-great-circle needs --roads: without a map, all matching is by great circle")
	}
	return nil
}

func (c Config) ground() motion.Ground { return motion.Ground{Roads: c.Roads, SpeedKmh: c.SpeedKmh} }

func (c Config) options() match.Options {
	o := match.DefaultOptions()
	o.Policy, o.Travel = c.Policy, match.GreatCircle{SpeedKmh: c.SpeedKmh}
	o.PoolMaxWaitMs, o.PoolMaxDetour = c.MaxWait.Milliseconds(), c.MaxDetour
	o.MaxStops = max(o.MaxStops, 2*c.Seats)
	return o
}

// Ride is what became of one request. Times are milliseconds from the first request.
type Ride struct {
	Row         int
	RequestedMs int64
	Driver      int // from 1; 0 if the request was not served
	PickupMs    int64
	DropoffMs   int64
	DirectMs    int64
}

// Result is one run.
type Result struct {
	Config  Config
	Rides   []Ride // in time order
	Summary Summary
}

// world is the state of a run.
type world struct {
	Config
	options  match.Options
	drives   match.Travel // how long drives really take
	offRoads int          // requests that have no route
	trips    []tripfile.Trip
	rides    []Ride
	arrived  int // how many of the trips have been requested
	waiting  []match.Request
	demand   match.Demand

	cars     []match.Car // as package match sees them
	journeys []journey   // by car
	odometer odometer
}

// Run simulates the file's requests until the last rider is dropped off, and shows its progress on out.
func Run(ctx context.Context, file *tripfile.File, config Config, out io.Writer) (*Result, error) {
	if err := cmp.Or(config.Check(), config.ground().Check(file.Trips)); err != nil {
		return nil, err
	}
	w := newWorld(file, config)
	meter := progress.New(out, len(w.trips), "requests made")
	defer meter.Clear()
	var hintsDueAt int64
	for now := w.nextRequestAt(); now != never; {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("interrupted after %d of %d requests", w.arrived, len(w.trips))
		}
		w.refreshTravel(now)
		w.driveUntil(now)
		w.admit(now)
		assigned := w.match(now)
		if w.Policy == match.Batch && now >= hintsDueAt {
			w.rebalance(now)
			hintsDueAt = now + hintIntervalMs
		}
		meter.Show(w.arrived, fmt.Sprintf("%d waiting", len(w.waiting)))
		now = max(now+w.MatchInterval.Milliseconds(), min(w.nextRequestAt(), w.nextChanceAt(now, assigned)))
	}
	w.finish()
	return &Result{Config: config, Rides: w.rides, Summary: summarize(file, w)}, nil
}

func newWorld(file *tripfile.File, config Config) *world {
	w := &world{Config: config, options: config.options(), trips: file.Trips}
	w.drives = w.options.Travel
	for _, t := range file.Trips {
		w.rides = append(w.rides, Ride{Row: t.Row, RequestedMs: t.At.Round(time.Millisecond).Milliseconds()})
	}
	for i, start := range file.Starts(config.Drivers) {
		w.cars = append(w.cars, match.Car{DriverID: strconv.Itoa(i + 1), Point: start, Seats: config.Seats})
		w.journeys = append(w.journeys, journey{Leg: motion.Parked(start)})
	}
	return w
}

// refreshTravel gives a round its times on roads, as a node does.
func (w *world) refreshTravel(now int64) {
	if w.Roads == nil {
		return
	}
	values := settings.Defaults()
	values.SpeedKmh = w.SpeedKmh
	w.drives = travel.ForRound(w.drives, roads.Maps{w.Roads}, values, time.UnixMilli(now))
	if !w.IgnoreRoads {
		w.options.Travel = w.drives
	}
}

func (w *world) nextRequestAt() int64 {
	if w.arrived == len(w.rides) {
		return never
	}
	return w.rides[w.arrived].RequestedMs
}

// nextChanceAt is when another round could first do more for the waiting trips.
// Driving alone never brings a pickup back within its deadline, so after a round
// that assigned nothing, that is when some car's plan moves on.
func (w *world) nextChanceAt(now int64, assigned int) int64 {
	if len(w.waiting) == 0 {
		return never
	}
	if assigned > 0 {
		return now
	}
	next := int64(never)
	for i := range w.journeys {
		if arrivals := w.journeys[i].arrivals; len(arrivals) == 1 && arrivals[0]-w.options.ChainMs > now {
			next = min(next, arrivals[0]-w.options.ChainMs)
		} else if len(arrivals) > 0 {
			next = min(next, arrivals[0])
		}
	}
	return next
}

// admit lets in the requests made by now, and drops those whose time has run out.
func (w *world) admit(now int64) {
	kind := dispatch.Ride
	if w.Pool {
		kind = dispatch.Pool
	}
	for ; w.nextRequestAt() <= now; w.arrived++ {
		t, at := w.trips[w.arrived], w.nextRequestAt()
		w.rides[w.arrived].DirectMs = w.drives.TimeMs(t.Pickup, t.Dropoff)
		if onRoads, ok := w.drives.(*travel.Roads); ok && onRoads.Routing(t.Pickup, t.Dropoff) != geo.ByRoad {
			w.offRoads++
		}
		w.demand.Observe(at, t.Pickup)
		w.waiting = append(w.waiting, match.Request{
			TripID: strconv.Itoa(w.arrived), Kind: kind, Pickup: t.Pickup, Dropoff: t.Dropoff, Seats: 1,
			RequestedAt: at, PickupBy: at + w.MaxWait.Milliseconds(),
		})
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(r match.Request) bool { return r.PickupBy < now })
}

func (w *world) ride(tripID string) *Ride {
	i, _ := strconv.Atoi(tripID) // admit made it
	return &w.rides[i]
}

func (w *world) match(now int64) (assigned int) {
	assignments := match.Assign(match.Round{Now: now, Requests: w.waiting, Cars: w.cars}, w.options).Assignments
	for _, a := range assignments {
		w.ride(a.TripID).Driver = a.Car + 1
		w.reroute(a.Car, now, a.Insert(w.cars[a.Car].Stops), nil)
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(r match.Request) bool { return w.ride(r.TripID).Driver != 0 })
	return len(assignments)
}

func (w *world) rebalance(now int64) {
	hinted := make([]bool, len(w.cars))
	for _, hint := range w.demand.Hints(now, w.cars, w.options) {
		hinted[hint.Car] = true
		if following := w.cars[hint.Car].MoveTo; following == nil || *following != hint.To {
			w.reroute(hint.Car, now, nil, &hint.To)
		}
	}
	for i := range w.cars {
		if w.cars[i].MoveTo != nil && !hinted[i] {
			w.reroute(i, now, nil, nil)
		}
	}
}
