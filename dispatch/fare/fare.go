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
	// Commission is the platform's part of Total: its share, and the items that are its own.
	// A discount can take it below zero.
	Commission int64 `cbor:"7,keyasint,omitempty"`
	// Fallback is set when a trip's trail was not usable, and says why.
	Fallback Flaw `cbor:"8,keyasint,omitempty"`
	// Factor is the period's that the items include, or 0 if there is none.
	Factor Ratio `cbor:"9,keyasint,omitempty"`
	// Surge is the factor behind the surge item, or 0 if there is none.
	Surge Ratio `cbor:"170,keyasint,omitempty"`
	// Fixed says that a FixedPrice stands in for the drive, whatever the Basis measured.
	Fixed bool `cbor:"171,keyasint,omitempty"`
	// Class names the class whose prices it has, if any.
	Class string `cbor:"172,keyasint,omitempty"`
}

// Item is one line of a fare. A discount is negative.
type Item struct {
	Name   string `cbor:"1,keyasint"`
	Amount int64  `cbor:"2,keyasint"`
	Payee  Payee  `cbor:"170,keyasint,omitempty"`
	// TaxRate is above 0 if the item is a Tax.
	TaxRate Ratio `cbor:"171,keyasint,omitempty"`
	// Exempt says that no Tax is charged on the item.
	Exempt bool `cbor:"172,keyasint,omitempty"`
}

// Payee says who gets an item.
type Payee string

// The payees. Commission is taken only on what is ToShare.
const (
	ToShare      Payee = ""
	ToDriver     Payee = "driver"
	ToPlatform   Payee = "platform"
	ToGovernment Payee = "government"
)

// Flaw is why a trail cannot be billed.
type Flaw string

// The flaws.
const (
	TooFewPoints Flaw = "too_few_points"
	TooShort     Flaw = "trail_incomplete"
)
