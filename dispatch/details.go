package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/geo"
)

// MaxStops is how many stops a trip may be given. A return adds one more.
const MaxStops = 20

// maskedPIN stands for a PIN at a driver's home, which need only know that there is one.
const maskedPIN = "*"

// Details are what a trip tells people. No rule reads them, but for the PIN.
type Details struct {
	Pickup  Place   `cbor:"1,keyasint,omitzero"`
	Dropoff Place   `cbor:"2,keyasint,omitzero"`
	Contact Contact `cbor:"3,keyasint,omitzero"`
	Note    string  `cbor:"4,keyasint,omitempty"`
	PIN     string  `cbor:"5,keyasint,omitempty"` // the drop-off's
}

// Place describes a point to a driver.
type Place struct {
	Address string `cbor:"1,keyasint,omitempty"`
	Note    string `cbor:"2,keyasint,omitempty"`
}

// Contact is whom a driver asks for, or calls.
type Contact struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	Phone string `cbor:"2,keyasint,omitempty"`
}

// Pair is one entry of a trip's metadata.
type Pair struct {
	Key   string `cbor:"1,keyasint"`
	Value string `cbor:"2,keyasint"`
}

// Via is a stop between a trip's pickup and its drop-off.
type Via struct {
	// ID is from 1, and never reused within a trip.
	ID      int       `cbor:"1,keyasint"`
	Point   geo.Point `cbor:"2,keyasint"`
	Place   Place     `cbor:"3,keyasint,omitzero"`
	Contact Contact   `cbor:"4,keyasint,omitzero"`
	PIN     string    `cbor:"5,keyasint,omitempty"`
	// Mark is nil while the stop is pending, and never changes afterwards.
	Mark *Mark `cbor:"6,keyasint,omitempty"`
}

// Mark is a driver's report of a stop.
type Mark struct {
	At int64 `cbor:"1,keyasint,omitempty"`
	// Version is the trip's that the mark made.
	Version int64  `cbor:"2,keyasint,omitempty"`
	Failed  bool   `cbor:"3,keyasint,omitempty"`
	Reason  string `cbor:"4,keyasint,omitempty"`
	// Returned says that the stop's parcel goes back to the pickup.
	Returned bool   `cbor:"5,keyasint,omitempty"`
	Proof    *Proof `cbor:"6,keyasint,omitempty"`
}

// Proof is what a driver shows for a hand-over, or for having tried.
type Proof struct {
	Recipient string   `cbor:"1,keyasint,omitempty"`
	Photos    []string `cbor:"2,keyasint,omitempty"`
}

func (v Via) pending() bool { return v.Mark == nil }

// Detailed reports whether the request has anything that Version1 cannot store.
func (r Request) Detailed() bool { return r.Details != Details{} || len(r.Stops)+len(r.Metadata) > 0 }

// StopPoints lists where the stops are, in order.
func (r Request) StopPoints() (points []geo.Point) {
	for _, v := range r.Stops {
		points = append(points, v.Point)
	}
	return points
}

// Waypoints lists the pickup, the stops and the drop-off.
func (r Request) Waypoints() []geo.Point {
	return slices.Concat([]geo.Point{r.Pickup}, r.StopPoints(), []geo.Point{r.Dropoff})
}

// describe sets all of a hold that comes from the trip's request.
func (h *Hold) describe(r *Request) {
	h.Pickup, h.Dropoff, h.Kind, h.Seats, h.Requires, h.NotBefore = r.Pickup, r.Dropoff, r.Kind, r.Seats, r.Requires, r.NotBefore()
	h.Details, h.Stops, h.Unshared = nil, nil, len(r.Stops) > 0
	if details := r.Details; details != (Details{}) {
		details.PIN = masked(details.PIN)
		h.Details = &details
	}
	for _, v := range r.Stops {
		if v.PIN = masked(v.PIN); v.pending() {
			h.Stops = append(h.Stops, v)
		}
	}
}

func masked(pin string) string {
	if pin == "" {
		return ""
	}
	return maskedPIN
}

// Told gives the hold's details, which may be zero.
func (h *Hold) Told() Details { return *cmp.Or(h.Details, &Details{}) }
