// Package fare turns a drive into money: tariffs, metering, pricing and ledger
// entries. It is pure: no I/O, goroutine, clock or randomness.
//
// Money is in a currency's minor units. Pricing uses integers only, so every
// machine gets the same total. Each item is rounded once, to the nearest unit,
// with a half rounded away from zero, and the total is the sum of the items.
package fare

// Basis says where a fare's distance and duration come from.
type Basis string

// The bases.
const (
	// Quoted is an estimate: a quote, or the fare of a trip with no usable trail.
	Quoted Basis = "quote"
	// Metered is measured from a trail.
	Metered Basis = "trail"
	// Direct is a shared trip's: the quote's, since the detours were for others.
	Direct Basis = "direct"
	// Seen is as much of a drive as a flawed trail shows, where the car cannot have driven the quote.
	Seen Basis = "seen"
	// SetByOperator is an amount that an operator chose.
	SetByOperator Basis = "operator"
	// Fee is for a trip that was not driven.
	Fee Basis = "fee"
)

// Fare is an itemised price.
type Fare struct {
	Currency string `cbor:"1,keyasint"` // ISO 4217, in capitals
	// Total is the sum of the Items, and never negative.
	Total     int64  `cbor:"2,keyasint"`
	Items     []Item `cbor:"3,keyasint"`
	DistanceM int64  `cbor:"4,keyasint,omitempty"`
	DurationS int64  `cbor:"5,keyasint,omitempty"`
	Basis     Basis  `cbor:"6,keyasint"`
	// Commission is the platform's part of Total, from 0 to Total. The rest is the driver's.
	Commission int64 `cbor:"7,keyasint,omitempty"`
	// Fallback is set when a trip's trail was not usable, and says why.
	Fallback Flaw `cbor:"8,keyasint,omitempty"`
	// Factor is the period's that the items include, or 0 if there is none.
	Factor Ratio `cbor:"9,keyasint,omitempty"`
}

// Item is one line of a fare. A discount is negative.
type Item struct {
	Name   string `cbor:"1,keyasint"`
	Amount int64  `cbor:"2,keyasint"`
}

// Flaw is why a trail cannot be billed.
type Flaw string

// The flaws.
const (
	TooFewPoints Flaw = "too_few_points"
	TooShort     Flaw = "trail_incomplete"
)
