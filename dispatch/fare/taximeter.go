package fare

import (
	"math/bits"
	"reflect"
	"slices"
)

const (
	// wholeUnit is one unit of a Taximeter, in the parts in which it advances.
	wholeUnit = 1_000_000_000
	// maxMetered keeps a meter's charge far from overflow, whatever multiplies it.
	maxMetered = 1e15
	minuteMs   = 60_000
)

// Taximeter advances at each moment by distance or by time, whichever is faster, and
// charges each unit that it completes. A part of a unit carries over a change of rate.
type Taximeter struct {
	Unit `cbor:"1,keyasint"`
	// Of the Rates, the first that holds at a moment takes the place of the Unit.
	Rates []MeterRate `cbor:"2,keyasint,omitempty"`
	// IncludedUnits are the first ones, for which the base has paid.
	IncludedUnits int64 `cbor:"3,keyasint,omitempty"`
}

// Unit is a price for a distance or a time. Each of those is at least 1,000, but Ms is 0 if time is free.
type Unit struct {
	Amount int64 `cbor:"1,keyasint,omitempty"`
	Mm     int64 `cbor:"2,keyasint"`
	Ms     int64 `cbor:"3,keyasint,omitempty"`
}

// MeterRate holds during its Hours, once the car has driven AfterM.
type MeterRate struct {
	Unit   `cbor:"1,keyasint"`
	AfterM int64 `cbor:"2,keyasint,omitempty"`
	Hours  Hours `cbor:"3,keyasint,omitzero"`
}

// Hides reports whether the rate holds whenever another does.
func (r MeterRate) Hides(other MeterRate) bool {
	return r.AfterM <= other.AfterM && (r.Hours.always() || reflect.DeepEqual(r.Hours, other.Hours))
}

// Leg is a part of a drive at a steady speed.
type Leg struct {
	// AtMs is when it began, from the start of the drive.
	AtMs, Ms, Mm int64
}

// charge runs the meter over a pace, or with none over a drive of which only the fare's totals are known.
func (m *Taximeter) charge(f *Fare, pace *Pace, start Wall, holidays []Date) (amount int64) {
	legs, advance := []Leg{{Ms: f.DurationS * 1000, Mm: f.DistanceM * 1000}}, expectedAdvance
	if pace != nil {
		legs, advance = pace.Legs, func(byDistance, byTime int64) int64 { return max(byDistance, byTime) }
	}
	var drivenMm, shown int64
	for _, leg := range legs {
		for leg.Ms > 0 || leg.Mm > 0 {
			at := start + Wall(leg.AtMs)
			unit, part := m.unitAt(at, drivenMm, holidays), m.untilChange(leg, at, drivenMm)
			charged := max(shown/wholeUnit, m.IncludedUnits)
			shown += advance(parts(part.Mm, unit.Mm), parts(part.Ms, unit.Ms))
			amount = min(amount+max(0, shown/wholeUnit-charged)*unit.Amount, maxMetered)
			leg, drivenMm = Leg{AtMs: leg.AtMs + part.Ms, Ms: leg.Ms - part.Ms, Mm: leg.Mm - part.Mm}, drivenMm+part.Mm
		}
	}
	return amount
}

func (m *Taximeter) unitAt(at Wall, drivenMm int64, holidays []Date) Unit {
	for _, rate := range m.Rates {
		if drivenMm >= rate.AfterM*1000 && rate.Hours.hold(at, holidays) {
			return rate.Unit
		}
	}
	return m.Unit
}

// untilChange is the first part of a leg in which no rate can begin or end.
func (m *Taximeter) untilChange(leg Leg, at Wall, drivenMm int64) Leg {
	timed := slices.ContainsFunc(m.Rates, func(rate MeterRate) bool { return !rate.Hours.always() })
	if leftMs := minuteMs - int64(at)%minuteMs; timed && leg.Ms > leftMs {
		leg.Ms, leg.Mm = leftMs, mulDiv(leg.Mm, leftMs, leg.Ms)
	}
	for _, rate := range m.Rates {
		if leftMm := rate.AfterM*1000 - drivenMm; leftMm > 0 && leg.Mm > leftMm {
			leg.Ms, leg.Mm = mulDiv(leg.Ms, leftMm, leg.Mm), leftMm
		}
	}
	return leg
}

// parts is how far a length advances a meter. It rounds up, so that three thirds make a unit.
func parts(length, unit int64) int64 {
	if unit == 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(length), wholeUnit)
	quotient, remainder := bits.Div64(high, low, uint64(unit))
	return int64(quotient + min(remainder, 1))
}

// expectedAdvance is the mean advance of a drive that would advance by d on distance alone,
// and by t on time alone. It takes the speed to be exponentially distributed, which assumes
// the least about a speed of which only the mean is known, and so has no constant to tune.
// The mean of the faster of the two is then t + d·exp(-t/d).
func expectedAdvance(d, t int64) int64 {
	const one, halvings = 1 << 60, 30
	if d == 0 || t/d >= 64 {
		return t
	}
	// exp(-x) is the limit of (1 - x/n)^n. Floats could differ from one machine to another.
	share := one - mulDiv(t, one>>halvings, d)
	for range halvings {
		share = mulDiv(share, share, one)
	}
	return max(d, t+mulDiv(d, share, one))
}
