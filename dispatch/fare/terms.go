package fare

import "slices"

// Journey is what is known of a trip before it is driven.
type Journey struct {
	// PickupZones and DropoffZones name the zones that hold each end.
	PickupZones, DropoffZones []string
	// DistanceM and DurationS are estimates.
	DistanceM, DurationS int64
	Pooled               bool
	// Factor is the tariff's at the expected start.
	Factor Ratio
}

// Terms are the part of a Tariff that concerns one trip, as it stood at the
// booking. They hold all that is needed to bill the trip, and never change.
type Terms struct {
	Rates    `cbor:"1,keyasint"`
	Schedule `cbor:"2,keyasint,omitzero"`
	// Flat is nil unless a flat fare applies.
	Flat     *int64 `cbor:"3,keyasint,omitempty"`
	ZoneFees []Item `cbor:"4,keyasint,omitempty"`
	// DistanceM, DurationS and Factor are the quote's.
	DistanceM int64 `cbor:"5,keyasint,omitempty"`
	DurationS int64 `cbor:"6,keyasint,omitempty"`
	Factor    Ratio `cbor:"7,keyasint"`
}

// Terms picks what applies to a journey. Of several flat fares, the first does.
func (t *Tariff) Terms(j Journey) *Terms {
	terms := &Terms{Rates: t.Rates, DistanceM: j.DistanceM, DurationS: j.DurationS, Factor: j.Factor}
	if len(t.Periods) > 0 {
		terms.Schedule = t.Schedule
	}
	if !j.Pooled {
		terms.PoolDiscount = 0
	}
	for _, flat := range t.FlatFares {
		if j.runs(flat.From, flat.To) || flat.BothWays && j.runs(flat.To, flat.From) {
			terms.Flat = new(flat.Amount)
			break
		}
	}
	for _, fee := range t.ZoneFees {
		if fee.Pickup > 0 && slices.Contains(j.PickupZones, fee.Zone) {
			terms.ZoneFees = append(terms.ZoneFees, Item{"pickup_fee:" + fee.Zone, fee.Pickup})
		}
		if fee.Dropoff > 0 && slices.Contains(j.DropoffZones, fee.Zone) {
			terms.ZoneFees = append(terms.ZoneFees, Item{"dropoff_fee:" + fee.Zone, fee.Dropoff})
		}
	}
	return terms
}

func (j Journey) runs(from, to string) bool {
	return slices.Contains(j.PickupZones, from) && slices.Contains(j.DropoffZones, to)
}
