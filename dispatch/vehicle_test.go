package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func (s *script) register(id string, options map[string]string) *dispatch.Register {
	tags := strings.FieldsFunc(options["tags"], func(r rune) bool { return r == ',' })
	return &dispatch.Register{Vehicle: dispatch.Vehicle{ID: id, Seats: s.number(options["seats"]), Tags: tags}, Token: s.token()}
}

// showVehicle is what a script shows of the vehicle of a trip, a driver or a vehicle's home.
func (s *script) showVehicle(id string) string {
	show := func(v *dispatch.Vehicle) string {
		return strings.Join(append([]string{fmt.Sprint(v.Seats, " seats")}, v.Tags...), ", ")
	}
	var v *dispatch.Vehicle
	switch at := s.at(id); {
	case at.vehicle != nil && at.vehicle.DriverID == "":
		return show(&at.vehicle.Vehicle) + ", free"
	case at.vehicle != nil:
		return show(&at.vehicle.Vehicle) + ", taken by " + at.vehicle.DriverID
	case s.trip(id) != nil:
		v = s.trip(id).Vehicle
	case s.driver(id) != nil:
		v = s.driver(id).Vehicle
	}
	if v == nil {
		return ""
	}
	return fmt.Sprintf(" in %s (%s)", v.ID, show(v))
}

// TestVehiclesUnderDelay has drivers fight over cars that are being edited, while
// trips come and go, messages are delayed and commands come again late.
func TestVehiclesUnderDelay(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := &fleet{world: newWorld(t), rand: rand.New(rand.NewPCG(seed, 1)), seen: seen}
			for range 500 {
				f.step()
				f.check()
			}
			f.windDown()
		})
	}
	for _, what := range []string{"ok", "vehicle_taken", "vehicle_not_found", "superseded", "wrong_state", "refit waits", "trip in a vehicle", "deleted"} {
		if seen[what] < 10 {
			t.Errorf("%q happened %d times: the test explores too little", what, seen[what])
		}
	}
}

var (
	fleetDrivers = []string{"ann", "bea", "cal"}
	fleetCars    = []string{"van", "cab"}
)

type fleet struct {
	*world
	rand    *rand.Rand
	seen    map[string]int
	trips   []string
	pending []*dispatch.Shift
	copies  []func()
}

func (f *fleet) oneOf(items ...string) string { return items[f.rand.IntN(len(items))] }

func (f *fleet) step() {
	switch roll := f.rand.IntN(100); {
	case roll < 50 && len(f.inFlight) > 0:
		f.deliver(f.rand.IntN(len(f.inFlight)))
	case roll < 64:
		c := &dispatch.Shift{
			DriverID: f.oneOf(fleetDrivers...), Offline: f.rand.IntN(4) == 0,
			VehicleID: f.oneOf("van", "van", "cab", "cab", "ghost", ""), Token: f.token(), Call: f.token(),
		}
		f.propose(c.DriverID, dispatch.Command{Shift: c})
		f.pending = append(f.pending, c)
	case roll < 71:
		v := dispatch.Vehicle{ID: f.oneOf(fleetCars...), Seats: 1 + f.rand.IntN(6), Tags: strings.Fields(f.oneOf("", "ramp"))}
		f.propose(v.ID, dispatch.Command{Register: &dispatch.Register{Vehicle: v, Token: f.token()}})
	case roll < 73:
		id := f.oneOf(fleetCars...)
		if f.at(id).vehicle.Exists() && f.at(id).vehicle.DriverID == "" {
			f.seen["deleted"]++
		}
		if f.at(id).vehicle != nil { // an id that was never registered remembers no request
			f.propose(id, dispatch.Command{Unregister: &dispatch.Unregister{VehicleID: id, Token: f.token(), Call: f.token()}})
		}
	case roll < 93:
		f.moveATrip()
	case len(f.copies) > 0:
		f.copies[len(f.copies)-1-f.rand.IntN(min(len(f.copies), 20))]()
	}
}

// propose keeps a copy of the command for later, which must change nothing.
func (f *fleet) propose(at string, c dispatch.Command) {
	visible := func() string {
		text := fmt.Sprint(len(f.inFlight), f.at(at).vehicle)
		if d := f.driver(at); d != nil {
			text += fmt.Sprint(d.Offline, d.Vehicle, d.Claiming(), d.PlanVersion)
		}
		return text
	}
	f.apply(at, c)
	f.copies = append(f.copies, func() {
		before := visible()
		if f.apply(at, c); visible() != before {
			f.t.Fatalf("a late copy changed %s from %s to %s", at, before, visible())
		}
	})
}

func (f *fleet) moveATrip() {
	f.trips = slices.DeleteFunc(f.trips, func(id string) bool { return f.trip(id) != nil && f.trip(id).Status.Finished() })
	if len(f.trips) < 2 {
		id := fmt.Sprint("t", f.token())
		request := dispatch.Request{RiderID: "r" + id, Kind: dispatch.Ride, Seats: 1 + f.rand.IntN(4), Requires: strings.Fields(f.oneOf("", "", "ramp"))}
		f.apply(request.RiderID, dispatch.Command{Book: &dispatch.Book{TripID: id, Key: id, Request: request, MaxOpenRides: 1}})
		f.trips = append(f.trips, id)
		return
	}
	id := f.oneOf(f.trips...)
	if t := f.trip(id); t == nil || !t.Status.Assigned() {
		f.apply(id, f.round(id, f.oneOf(fleetDrivers...)))
	} else if t.Status == dispatch.Offered && f.rand.IntN(4) > 0 {
		f.apply(id, dispatch.Command{Act: &dispatch.Act{TripID: id, Action: dispatch.Accept, By: dispatch.ByDriver, DriverID: t.DriverID}})
	} else {
		f.cancel(id)
	}
}

func (f *fleet) cancel(tripID string) {
	f.apply(tripID, dispatch.Command{Act: &dispatch.Act{TripID: tripID, Action: dispatch.Cancel, By: dispatch.ByOperator, Booked: f.booked(tripID)}})
}

func (f *fleet) check() {
	for _, id := range fleetDrivers {
		d := f.driver(id)
		if d.VehicleID() == "" {
			continue
		}
		// A vehicle's home names one driver, so this also keeps two out of one car.
		if r := f.at(d.VehicleID()).vehicle; r.DriverID != id || r.Deleted {
			f.t.Fatalf("%s is in %s, which is with %q", id, r.ID, r.DriverID)
		}
		if d.Offline && len(d.Holds) == 0 {
			f.t.Fatalf("%s is off shift and has kept %s", id, d.VehicleID())
		}
		if d.Refit != nil {
			f.seen["refit waits"]++
		}
	}
	for _, id := range f.trips {
		f.checkTrip(f.trip(id))
	}
	f.pending = slices.DeleteFunc(f.pending, f.answered)
}

func (f *fleet) checkTrip(t *dispatch.Trip) {
	if t == nil || t.Status.Finished() {
		return
	}
	if !t.Status.Assigned() {
		if t.Vehicle != nil {
			f.t.Fatalf("%s is %s in %v", t.ID, t.Status, t.Vehicle)
		}
		return
	}
	d, shown := f.driver(t.DriverID), &dispatch.Driver{Vehicle: t.Vehicle}
	if now := (&dispatch.Driver{Vehicle: d.Vehicle}); shown.VehicleID() != d.VehicleID() || !shown.Fits(t.Seats, t.Requires) || !now.Fits(t.Seats, t.Requires) {
		f.t.Fatalf("%+v shows %v, and its driver is in %v", t.Request, t.Vehicle, d.Vehicle)
	}
	if t.Vehicle != nil {
		f.seen["trip in a vehicle"]++
	}
}

// answered checks a request in the step that settles it.
func (f *fleet) answered(c *dispatch.Shift) bool {
	d := f.driver(c.DriverID)
	refusal := c.Verdict(d)
	switch {
	case refusal == nil:
		if d.Offline != c.Offline || !c.Offline && c.VehicleID != "" && d.VehicleID() != c.VehicleID {
			f.t.Fatalf("%+v succeeded, and left %+v", c, d)
		}
		f.seen["ok"]++
	case refusal.Code == dispatch.ClaimPending:
		return false
	default:
		f.seen[string(refusal.Code)]++
	}
	return true
}

// windDown ends the trips and delivers everything. Both ends of each claim must then agree.
func (f *fleet) windDown() {
	for _, id := range f.trips {
		f.cancel(id)
	}
	for len(f.inFlight) > 0 {
		f.deliver(f.rand.IntN(len(f.inFlight)))
		f.check()
	}
	if len(f.pending) > 0 {
		f.t.Errorf("%+v was never answered", f.pending[0])
	}
	for _, id := range fleetCars {
		if r := f.at(id).vehicle; r != nil && r.DriverID != "" && !r.Equal(f.driver(r.DriverID).Vehicle) {
			f.t.Errorf("%+v, but that driver is in %v", r, f.driver(r.DriverID).Vehicle)
		}
	}
}
