package fare

import (
	"slices"
	"time"
)

// The bounds of pricing. Within them no total overflows an int64.
const (
	// MaxAmount bounds each amount and rate of a Tariff.
	MaxAmount = 1_000_000_000
	// MaxFactor bounds a Period's factor.
	MaxFactor = 10 * One

	maxDistanceM = 100_000_000
	maxDurationS = 366 * 24 * 60 * 60
)

// Ratio is a factor or a share, in millionths.
type Ratio int64

// One is the Ratio that changes nothing.
const One Ratio = 1_000_000

// Tariff is a city's prices. No amount is negative or above MaxAmount.
type Tariff struct {
	Rates     `cbor:"1,keyasint"`
	Schedule  `cbor:"2,keyasint,omitzero"`
	ZoneFees  []ZoneFee  `cbor:"3,keyasint,omitempty"`
	FlatFares []FlatFare `cbor:"4,keyasint,omitempty"`
}

// Rates are the prices that depend on neither place nor time of day.
type Rates struct {
	Currency  string `cbor:"1,keyasint"`
	Base      int64  `cbor:"2,keyasint,omitempty"`
	PerKm     int64  `cbor:"3,keyasint,omitempty"`
	PerMinute int64  `cbor:"4,keyasint,omitempty"`
	// Minimum is the least that a drive costs before fees.
	Minimum    int64 `cbor:"5,keyasint,omitempty"`
	BookingFee int64 `cbor:"6,keyasint,omitempty"`
	// CancelFee is due from CancelGraceS after a driver accepts.
	CancelFee    int64 `cbor:"7,keyasint,omitempty"`
	CancelGraceS int64 `cbor:"8,keyasint,omitempty"`
	// NoShowFee is due from NoShowWaitS after the driver arrives.
	NoShowFee   int64 `cbor:"9,keyasint,omitempty"`
	NoShowWaitS int64 `cbor:"10,keyasint,omitempty"`
	// Commission and PoolDiscount are from 0 to One.
	Commission   Ratio `cbor:"11,keyasint,omitempty"`
	PoolDiscount Ratio `cbor:"12,keyasint,omitempty"`
	Taxes        []Tax `cbor:"170,keyasint,omitempty"`
}

// Schedule says how prices vary over a week.
type Schedule struct {
	TimeZone string   `cbor:"1,keyasint,omitempty"` // an IANA name
	Periods  []Period `cbor:"2,keyasint,omitempty"`
}

// Period is a stretch of the wall clock, in minutes from midnight. It includes
// From but not To, and ends on the next day unless To is later than From.
type Period struct {
	From   int   `cbor:"1,keyasint,omitempty"`
	To     int   `cbor:"2,keyasint,omitempty"`
	Factor Ratio `cbor:"3,keyasint"`
	// Days are those on which it begins. None means all.
	Days []time.Weekday `cbor:"4,keyasint,omitempty"`
}

// ZoneFee is added to a trip that starts or ends in a zone.
type ZoneFee struct {
	Zone    string `cbor:"1,keyasint"`
	Pickup  int64  `cbor:"2,keyasint,omitempty"`
	Dropoff int64  `cbor:"3,keyasint,omitempty"`
}

// FlatFare replaces base, distance and time between two zones.
type FlatFare struct {
	From     string `cbor:"1,keyasint"`
	To       string `cbor:"2,keyasint"`
	Amount   int64  `cbor:"3,keyasint,omitempty"`
	BothWays bool   `cbor:"4,keyasint,omitempty"`
}

// FactorAt gives the factor of the first period that holds a time, or One. The
// caller must have put the time in the schedule's TimeZone.
func (s Schedule) FactorAt(local time.Time) Ratio {
	minute, today := local.Hour()*60+local.Minute(), local.Weekday()
	for _, p := range s.Periods {
		if p.holds(today, minute) {
			return p.Factor
		}
	}
	return One
}

func (p Period) holds(today time.Weekday, minute int) bool {
	if minute >= p.From {
		return p.beginsOn(today) && (minute < p.To || p.To <= p.From)
	}
	return p.To <= p.From && minute < p.To && p.beginsOn((today+6)%7)
}

func (p Period) beginsOn(day time.Weekday) bool {
	return len(p.Days) == 0 || slices.Contains(p.Days, day)
}
