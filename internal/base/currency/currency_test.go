package currency

import "testing"

// Locale data gives no decimals to HUF, IDR, MGA, IQD, COP and others that have them.
func TestDigitsAreISOs(t *testing.T) {
	for code, want := range map[string]struct {
		digits int
		step   int64
	}{
		"USD": {2, 1}, "HUF": {2, 1}, "IDR": {2, 1}, "COP": {2, 1}, "MGA": {2, 100},
		"IQD": {3, 10}, "KWD": {3, 10}, "JPY": {0, 1}, "ISK": {0, 1}, "UGX": {0, 1},
	} {
		if !Valid(code) || Digits(code) != want.digits || Step(code) != want.step {
			t.Errorf("%s: valid %v, %d digits and a step of %d, want %v", code, Valid(code), Digits(code), Step(code), want)
		}
	}
	if Valid("") || Valid("usd") || Valid("XXX") {
		t.Error("what is no currency is valid")
	}
}
