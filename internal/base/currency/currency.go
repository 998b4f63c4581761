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

// Minimum is the least that Stripe charges in a currency, or 0 if it lists none.
// It is exact only for an account that settles in that currency.
func Minimum(code string) int64 {
	switch code {
	case "GBP":
		return 30
	case "ARS", "AUD", "BRL", "CAD", "CHF", "COP", "EUR", "IDR", "ILS", "INR", "JPY", "KRW", "NZD", "PHP", "RUB", "SGD", "USD", "ZAR":
		return 50
	case "AED", "MYR", "PLN", "RON":
		return 200
	case "DKK":
		return 250
	case "NOK", "SEK":
		return 300
	case "HKD":
		return 400
	case "MXN", "THB":
		return 1000
	case "CZK":
		return 1500
	case "HUF":
		return 17500
	}
	return 0
}
