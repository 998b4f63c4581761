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
	Rates      `cbor:"1,keyasint"`
	Schedule   `cbor:"2,keyasint,omitzero"`
	ZoneFees   []ZoneFee   `cbor:"3,keyasint,omitempty"`
	FlatFares  []FlatFare  `cbor:"4,keyasint,omitempty"`
	Classes    []Class     `cbor:"170,keyasint,omitempty"`
	Surcharges []Surcharge `cbor:"171,keyasint,omitempty"`
	// Surge is nil if there is never any. QuoteTTLS is 0 for the default.
	Surge     *SurgePolicy `cbor:"210,keyasint,omitempty"`
	QuoteTTLS int64        `cbor:"211,keyasint,omitempty"`
}

// SurgePolicy says how demand moves a tariff's prices.
type SurgePolicy struct {
	Max Ratio `cbor:"1,keyasint"` // from One to MaxFactor
	// Sensitivity is what each further rider per car adds to the factor.
	Sensitivity Ratio `cbor:"2,keyasint,omitempty"`
	// RequireQuote refuses a booking that was not shown the factor, which would otherwise pay none.
	RequireQuote bool `cbor:"3,keyasint,omitempty"`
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
	// Meter takes the place of PerKm and PerMinute.
	Meter *Taximeter `cbor:"171,keyasint,omitempty"`
	// Without StopWaiting, a wait at a stop is time of the drive.
	PickupWaiting *Waiting `cbor:"172,keyasint,omitempty"`
	StopWaiting   *Waiting `cbor:"173,keyasint,omitempty"`
	Extras        []Extra  `cbor:"174,keyasint,omitempty"`
	Rounding      Rounding `cbor:"175,keyasint,omitzero"`
}

// Rounding takes a drive's total to a multiple of Step: the nearest, unless it says Down or Up.
type Rounding struct {
	Step     int64 `cbor:"1,keyasint,omitempty"`
	Down     bool  `cbor:"2,keyasint,omitempty"`
	Up       bool  `cbor:"3,keyasint,omitempty"`
	CashOnly bool  `cbor:"4,keyasint,omitempty"`
}

// Schedule says how prices vary over a week.
type Schedule struct {
	TimeZone string   `cbor:"1,keyasint,omitempty"` // an IANA name
	Periods  []Period `cbor:"2,keyasint,omitempty"`
	Holidays []Date   `cbor:"170,keyasint,omitempty"`
}

// Period is some Hours with a factor.
type Period struct {
	From    int            `cbor:"1,keyasint,omitempty"`
	To      int            `cbor:"2,keyasint,omitempty"`
	Factor  Ratio          `cbor:"3,keyasint"`
	Days    []time.Weekday `cbor:"4,keyasint,omitempty"`
	Dates   []Date         `cbor:"170,keyasint,omitempty"`
	Holiday *bool          `cbor:"171,keyasint,omitempty"`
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
	// Class, if set, is the only one that it is for.
	Class string `cbor:"170,keyasint,omitempty"`
}

// FactorAt gives the factor of the first period that holds a time, or One. The
// caller must have put the time in the schedule's TimeZone.
func (s Schedule) FactorAt(local time.Time) Ratio {
	for _, p := range s.Periods {
		if (Hours{From: p.From, To: p.To, Days: p.Days, Dates: p.Dates, Holiday: p.Holiday}).hold(WallOf(local), s.Holidays) {
			return p.Factor
		}
	}
	return One
}

// HasRules reports whether the tariff's prices depend on a Booking.
func (t *Tariff) HasRules() bool {
	return len(t.ZoneFees)+len(t.FlatFares)+len(t.Classes)+len(t.Surcharges) > 0
}

// Plain reports whether the tariff has only what a cluster at version 1 can price.
func (t *Tariff) Plain() bool {
	return t.Surge == nil && t.QuoteTTLS == 0 &&
		t.Meter == nil && t.PickupWaiting == nil && t.StopWaiting == nil && t.Rounding == Rounding{} &&
		len(t.Classes)+len(t.Surcharges)+len(t.Taxes)+len(t.Extras)+len(t.Holidays) == 0 &&
		!slices.ContainsFunc(t.Periods, func(p Period) bool { return len(p.Dates) > 0 || p.Holiday != nil })
}
