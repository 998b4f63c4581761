package fare

import (
	"cmp"
	"slices"
)

// Rules are the part of a Tariff that depends on a trip's Booking and its start.
type Rules struct {
	ZoneFees  []ZoneFee  `cbor:"1,keyasint,omitempty"`
	FlatFares []FlatFare `cbor:"2,keyasint,omitempty"`
	// Classes, if there are any, end with one that has the tariff's own prices and fits every trip.
	Classes    []Class     `cbor:"170,keyasint,omitempty"`
	Surcharges []Surcharge `cbor:"171,keyasint,omitempty"`
}

// Class gives some trips other prices. One that is nil stays the tariff's, but
// PerKm or PerMinute takes the place of the tariff's Meter.
type Class struct {
	Name       string     `cbor:"1,keyasint,omitempty"`
	When       When       `cbor:"2,keyasint,omitzero"`
	Base       *int64     `cbor:"3,keyasint,omitempty"`
	PerKm      *int64     `cbor:"4,keyasint,omitempty"`
	PerMinute  *int64     `cbor:"5,keyasint,omitempty"`
	Minimum    *int64     `cbor:"6,keyasint,omitempty"`
	BookingFee *int64     `cbor:"7,keyasint,omitempty"`
	Meter      *Taximeter `cbor:"8,keyasint,omitempty"`
}

// Surcharge is a fixed amount for the trips that it fits.
type Surcharge struct {
	Name   string `cbor:"1,keyasint"`
	When   When   `cbor:"2,keyasint,omitzero"`
	Amount int64  `cbor:"3,keyasint"`
	Payee  Payee  `cbor:"4,keyasint,omitempty"`
	Exempt bool   `cbor:"5,keyasint,omitempty"`
	// Flat, if set, says whether the trip must have a flat fare or must not.
	Flat *bool `cbor:"6,keyasint,omitempty"`
	// PerSeat charges the Amount for each seat from When.MinSeats on.
	PerSeat bool `cbor:"7,keyasint,omitempty"`
}

// settled applies the Rules to terms that nothing else holds. Of several classes or
// flat fares, the first that fits applies. Every surcharge that fits does.
func (t *Terms) settled() *Terms {
	if t.Rules == nil {
		return t
	}
	t.pickClass()
	t.Flat, t.Fees = nil, nil
	b := t.Booking
	runs := func(from, to string) bool {
		return slices.Contains(b.PickupZones, from) && slices.Contains(b.DropoffZones, to)
	}
	for _, flat := range t.Rules.FlatFares {
		if t.Stops == 0 && cmp.Or(flat.Class, t.Class) == t.Class && (runs(flat.From, flat.To) || flat.BothWays && runs(flat.To, flat.From)) {
			t.Flat = new(flat.Amount)
			break
		}
	}
	for _, fee := range t.Rules.ZoneFees {
		if fee.Pickup > 0 && slices.Contains(b.PickupZones, fee.Zone) {
			t.Fees = append(t.Fees, Item{Name: "pickup_fee:" + fee.Zone, Amount: fee.Pickup})
		}
		if fee.Dropoff > 0 && slices.Contains(b.DropoffZones, fee.Zone) {
			t.Fees = append(t.Fees, Item{Name: "dropoff_fee:" + fee.Zone, Amount: fee.Dropoff})
		}
	}
	if b.Hailed { // who hails a car with a child seat has not asked for one
		b.Tags, t.BookingFee = nil, 0
	}
	for _, s := range t.Rules.Surcharges {
		if !s.When.fits(b, t.Start, t.Holidays) || s.Flat != nil && *s.Flat != (t.Flat != nil) {
			continue
		}
		if s.PerSeat {
			s.Amount *= int64(b.Seats - max(s.When.MinSeats, 1) + 1)
		}
		t.Fees = append(t.Fees, Item{Name: "surcharge:" + s.Name, Amount: s.Amount, Payee: s.Payee, Exempt: s.Exempt})
	}
	return t
}

func (t *Terms) pickClass() {
	classes := t.Rules.Classes
	i := slices.IndexFunc(classes, func(c Class) bool { return c.When.fits(t.Booking, t.Start, t.Holidays) })
	if i < 0 {
		return
	}
	c, plain := classes[i], classes[len(classes)-1]
	t.Class, t.Base, t.PerKm, t.PerMinute = c.Name, *cmp.Or(c.Base, plain.Base), *cmp.Or(c.PerKm, plain.PerKm), *cmp.Or(c.PerMinute, plain.PerMinute)
	t.Minimum, t.BookingFee, t.Meter = *cmp.Or(c.Minimum, plain.Minimum), *cmp.Or(c.BookingFee, plain.BookingFee), c.Meter
	if c.Meter == nil && c.PerKm == nil && c.PerMinute == nil {
		t.Meter = plain.Meter
	}
}

// ByBooking reports whether the terms, which may be nil, price seats or tags.
func (t *Terms) ByBooking() bool {
	asks := func(w When) bool { return w.MinSeats > 0 || len(w.Tags) > 0 }
	return t != nil && t.Rules != nil && (slices.ContainsFunc(t.Rules.Classes, func(c Class) bool { return asks(c.When) }) ||
		slices.ContainsFunc(t.Rules.Surcharges, func(s Surcharge) bool { return s.PerSeat || asks(s.When) }))
}
