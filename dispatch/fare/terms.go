package fare

import (
	"slices"
	"time"

	"github.com/hailring/hailring/geo"
)

// Journey is what is known of a trip before it is driven.
type Journey struct {
	// PickupZones, DropoffZones, Kind, Seats and Tags are as in a Booking.
	PickupZones, DropoffZones, Tags []string
	Kind                            string
	Seats, Stops                    int
	// DistanceM and DurationS are estimates.
	DistanceM, DurationS int64
	Routing              geo.Routing
	Pooled, Cash         bool
	// Factor is the tariff's at the expected start.
	Factor Ratio
}

// Terms are the part of a Tariff that concerns one trip, as it stood at the
// booking. They hold all that is needed to bill the trip.
type Terms struct {
	Rates    `cbor:"1,keyasint"`
	Schedule `cbor:"2,keyasint,omitzero"`
	// Flat is nil unless a flat fare applies. It, Fees, Class and the class's Rates are for the Booking and the Start.
	Flat *int64 `cbor:"3,keyasint,omitempty"`
	Fees []Item `cbor:"4,keyasint,omitempty"`
	// DistanceM, DurationS and Factor are the quote's.
	DistanceM int64 `cbor:"5,keyasint,omitempty"`
	DurationS int64 `cbor:"6,keyasint,omitempty"`
	Factor    Ratio `cbor:"7,keyasint"`
	// Rules price other ends and another start than the booked ones. Without them, those stand.
	Rules *Rules `cbor:"8,keyasint,omitempty"`
	// Step, if above 1, is the multiple to which a total is rounded, so that a card can pay it.
	Step int64 `cbor:"9,keyasint,omitempty"`
	// Routing is that of DistanceM and DurationS.
	Routing geo.Routing `cbor:"20,keyasint,omitempty"`
	// Stops is how many the trip has. With any, no flat fare applies.
	Stops int `cbor:"110,keyasint,omitempty"`
	// Surge, if above One, multiplies the drive, unless that is a flat fare. It is at most MaxFactor.
	Surge Ratio `cbor:"170,keyasint,omitempty"`
	// Fixed is set by Locked and Agreed. Rerouted and Between keep it.
	Fixed *FixedPrice `cbor:"171,keyasint,omitempty"`
	// Discount is taken off a drive, but not off a fee or an operator's amount.
	Discount *Discount `cbor:"172,keyasint,omitempty"`
	// Booking is kept only beside Rules, and Start only for them or a Meter.
	Booking Booking `cbor:"173,keyasint,omitzero"`
	Start   Wall    `cbor:"174,keyasint,omitempty"`
	Class   string  `cbor:"175,keyasint,omitempty"`

	incurred Incurred // never stored
}

// Terms picks what applies to a journey. At then gives them their start.
func (t *Tariff) Terms(j Journey) *Terms {
	terms := &Terms{Rates: t.Rates, Factor: j.Factor}
	if len(t.Periods) > 0 || t.Meter != nil || len(t.Classes)+len(t.Surcharges) > 0 {
		terms.Schedule = t.Schedule
	}
	if !j.Pooled {
		terms.PoolDiscount = 0
	}
	if t.Rounding.CashOnly && !j.Cash {
		terms.Rounding = Rounding{}
	}
	if t.HasRules() {
		terms.Rules = &Rules{ZoneFees: t.ZoneFees, FlatFares: t.FlatFares, Surcharges: t.Surcharges}
	}
	if r := t.Rates; len(t.Classes) > 0 {
		plain := Class{Base: &r.Base, PerKm: &r.PerKm, PerMinute: &r.PerMinute, Minimum: &r.Minimum, BookingFee: &r.BookingFee, Meter: r.Meter}
		terms.Rules.Classes = append(slices.Clone(t.Classes), plain)
	}
	return terms.Rerouted(j)
}

// Rerouted gives the same prices for another way, or other seats or tags.
func (t *Terms) Rerouted(j Journey) *Terms {
	terms := *t
	terms.DistanceM, terms.DurationS, terms.Routing, terms.Stops = j.DistanceM, j.DurationS, j.Routing, j.Stops
	if t.Rules != nil {
		if terms.Booking.Kind, terms.Booking.Seats = j.Kind, j.Seats; !t.Booking.Hailed {
			terms.Booking.Tags = j.Tags
		}
	}
	return terms.Between(j.PickupZones, j.DropoffZones)
}

// Between gives the terms for ends in these zones.
func (t *Terms) Between(pickupZones, dropoffZones []string) *Terms {
	if t.Rules == nil {
		return t
	}
	terms := *t
	terms.Booking.PickupZones, terms.Booking.DropoffZones = pickupZones, dropoffZones
	return terms.settled()
}

// At gives the terms for a start, which the caller must have put in their TimeZone.
func (t *Terms) At(local time.Time) *Terms {
	terms := *t
	if terms.Factor = t.FactorAt(local); t.Rules != nil || t.Meter != nil {
		terms.Start = WallOf(local)
	}
	return terms.settled()
}

// Booked is the terms, which may be nil, without their Rules. Those can be
// large, and only the billing of an open trip needs them.
func (t *Terms) Booked() *Terms {
	if t == nil || t.Rules == nil {
		return t
	}
	terms := *t
	if terms.Rules, terms.Booking = nil, (Booking{}); t.Meter == nil {
		terms.Start = 0
	}
	return &terms
}

// Hailed is the terms, which may be nil, for a ride in a vehicle with these tags, with no booking and no known end.
func (t *Terms) Hailed(vehicleTags []string) *Terms {
	if t == nil {
		return nil
	}
	terms := *t
	if terms.BookingFee = 0; t.Rules != nil {
		terms.Booking.Hailed, terms.Booking.Tags, terms.Booking.DropoffZones = true, vehicleTags, nil
	}
	return terms.settled()
}
