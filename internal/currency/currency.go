// Package currency is the server's one table of currencies. Every amount in
// Hailring is in ISO 4217 minor units, which are not always those of a browser's
// locale data or of Stripe.
package currency

import (
	"slices"

	iso "github.com/bojanz/currency"
)

// Codes lists the current ISO 4217 codes in alphabetical order.
func Codes() []string { return slices.Sorted(slices.Values(iso.GetCurrencyCodes())) }

// Valid reports whether a code, in capitals, is a current one.
func Valid(code string) bool {
	_, ok := iso.GetDigits(code)
	return ok
}

// Digits is how many decimals a currency's minor unit stands for. A code that
// ISO has withdrawn gets the usual two.
func Digits(code string) int {
	if digits, ok := iso.GetDigits(code); ok {
		return int(digits)
	}
	return 2
}

// Step is the multiple of minor units in which a card is charged. Stripe wants a
// three-decimal amount to end in 0, and counts MGA in whole ariary.
func Step(code string) int64 {
	switch {
	case code == "MGA":
		return 100
	case Digits(code) == 3:
		return 10
	}
	return 1
}
