package fare

import (
	"slices"
	"strings"

	"github.com/hailring/hailring/geo"
)

const dropoffFee = "dropoff_fee:"

// Journey is what is known of a trip before it is driven.
type Journey struct {
	// PickupZones and DropoffZones name the zones that hold each end. A stop counts as a drop-off.
	PickupZones, DropoffZones []string
	Stops                     int
	// DistanceM and DurationS are estimates.
	DistanceM, DurationS int64
	Routing              geo.Routing
	Pooled               bool
	// Factor is the tariff's at the expected start.
	Factor Ratio
}

// Terms are the part of a Tariff that concerns one trip, as it stood at the
// booking. They hold all that is needed to bill the trip.
type Terms struct {
	Rates    `cbor:"1,keyasint"`
	Schedule `cbor:"2,keyasint,omitzero"`
	// Flat is nil unless a flat fare applies. It and ZoneFees are for the booked ends.
	Flat     *int64 `cbor:"3,keyasint,omitempty"`
	ZoneFees []Item `cbor:"4,keyasint,omitempty"`
	// DistanceM, DurationS and Factor are the quote's.
	DistanceM int64 `cbor:"5,keyasint,omitempty"`
	DurationS int64 `cbor:"6,keyasint,omitempty"`
	Factor    Ratio `cbor:"7,keyasint"`
	// Zoning prices other ends than the booked ones. Without it, those stand.
	Zoning *Zoning `cbor:"8,keyasint,omitempty"`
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
}

// Zoning is the part of a Tariff that depends on where a trip begins and ends.
type Zoning struct {
	ZoneFees  []ZoneFee  `cbor:"1,keyasint,omitempty"`
	FlatFares []FlatFare `cbor:"2,keyasint,omitempty"`
}

// Terms picks what applies to a journey.
func (t *Tariff) Terms(j Journey) *Terms {
	terms := &Terms{Rates: t.Rates, Factor: j.Factor}
	if len(t.Periods) > 0 {
		terms.Schedule = t.Schedule
	}
	if !j.Pooled {
		terms.PoolDiscount = 0
	}
	if len(t.ZoneFees)+len(t.FlatFares) > 0 {
		terms.Zoning = &Zoning{ZoneFees: t.ZoneFees, FlatFares: t.FlatFares}
	}
	return terms.Rerouted(j)
}

// Rerouted gives the same prices for another way.
func (t *Terms) Rerouted(j Journey) *Terms {
	terms := *t
	terms.DistanceM, terms.DurationS, terms.Routing, terms.Stops = j.DistanceM, j.DurationS, j.Routing, j.Stops
	return terms.Between(j.PickupZones, j.DropoffZones)
}

// Between gives the terms for ends in these zones. Of several flat fares, the first applies.
func (t *Terms) Between(pickupZones, dropoffZones []string) *Terms {
	if t.Zoning == nil {
		return t
	}
	terms := *t
	terms.Flat, terms.ZoneFees = nil, nil
	runs := func(from, to string) bool {
		return slices.Contains(pickupZones, from) && slices.Contains(dropoffZones, to)
	}
	for _, flat := range t.Zoning.FlatFares {
		if t.Stops == 0 && (runs(flat.From, flat.To) || flat.BothWays && runs(flat.To, flat.From)) {
			terms.Flat = new(flat.Amount)
			break
		}
	}
	for _, fee := range t.Zoning.ZoneFees {
		if fee.Pickup > 0 && slices.Contains(pickupZones, fee.Zone) {
			terms.ZoneFees = append(terms.ZoneFees, Item{Name: "pickup_fee:" + fee.Zone, Amount: fee.Pickup})
		}
		if fee.Dropoff > 0 && slices.Contains(dropoffZones, fee.Zone) {
			terms.ZoneFees = append(terms.ZoneFees, Item{Name: dropoffFee + fee.Zone, Amount: fee.Dropoff})
		}
	}
	return &terms
}

// Booked is the terms, which may be nil, without their Zoning. That can be
// large, and only the billing of an open trip needs it.
func (t *Terms) Booked() *Terms {
	if t == nil || t.Zoning == nil {
		return t
	}
	terms := *t
	terms.Zoning = nil
	return &terms
}

// Hailed is the terms, which may be nil, for a ride with no booking and no known end.
func (t *Terms) Hailed() *Terms {
	if t == nil {
		return nil
	}
	terms := *t
	terms.BookingFee, terms.Flat = 0, nil
	terms.ZoneFees = slices.DeleteFunc(slices.Clone(t.ZoneFees), func(fee Item) bool { return strings.HasPrefix(fee.Name, dropoffFee) })
	return &terms
}
