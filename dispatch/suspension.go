package dispatch

import (
	"maps"
	"slices"
)

// Suspended refuses work or a booking to a person who is.
const Suspended Code = "suspended"

const (
	reasonDriverSuspended = "driver_suspended"
	reasonRiderSuspended  = "rider_suspended"
)

// Enforce carries suspensions into one partition's records. A Standing has only a hash,
// so the partition's leader finds whom it is about, among those whom it knows.
type Enforce struct {
	// Drivers gives the new Suspended of some whose home this is.
	Drivers map[string]bool `cbor:"1,keyasint,omitempty"`
	// Trips lists those of suspended riders. Each is cancelled, if it SeeksCar.
	Trips []string `cbor:"2,keyasint,omitempty"`
}

// Suspension is the refusal for a person who is suspended.
func (p Person) Suspension() *Refusal { return refuse(Suspended, "%s %q is suspended", p.Role, p.ID) }

// OffDuty reports whether the driver, who may be nil, gets no new trip.
func (d *Driver) OffDuty() bool { return d != nil && (d.Offline || d.Suspended) }

// UnderWay reports whether the driver, who may be nil, has accepted a trip that has not ended.
func (d *Driver) UnderWay() bool { return d.Status() == DriverOnTrip }

// SeeksCar reports whether the trip's search has begun, and no driver has accepted it.
func (t *Trip) SeeksCar() bool { return t.Status == Searching || t.Status == Offered }

// enforce leaves a driver's shift and vehicle alone, so that a lift puts them back to work.
func (s *step) enforce(e *Enforce) {
	for _, id := range slices.Sorted(maps.Keys(e.Drivers)) {
		if d := s.editDriver(id); d.Suspended != e.Drivers[id] && s.frozen("", id) == nil {
			if d.Suspended = e.Drivers[id]; d.Suspended {
				s.withdrawOffers(d, reasonDriverSuspended)
			}
			s.putPlan(d)
		}
	}
	for _, id := range e.Trips {
		if t := s.editTrip(id); t != nil && t.SeeksCar() {
			s.finish(t, Change{Status: Cancelled, By: BySystem, Reason: reasonRiderSuspended})
			s.PutTrip(t)
		}
	}
}
