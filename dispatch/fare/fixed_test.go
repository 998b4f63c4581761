package fare_test

import (
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
)

func TestTaxesSurgeFixedPricesAndDiscounts(t *testing.T) {
	vat, sales := fare.Tax{Name: "vat", Rate: fare.One / 10, Included: true}, fare.Tax{Name: "sales", Rate: fare.One / 10}
	levy := []fare.Item{{Name: "levy", Amount: 50, Payee: fare.ToGovernment}}
	type terms = *fare.Terms
	for _, tc := range []struct {
		name                         string
		change                       func(terms) terms
		want                         string
		driver, platform, government int64
	}{
		{"a levy takes no commission", func(t terms) terms { t.Fees = levy; return t },
			"base 100, distance 1000, time 0, levy 50, total 1150", 880, 220, 50},
		{"an added tax spares a levy", func(t terms) terms { t.Fees, t.Taxes = levy, []fare.Tax{sales}; return t },
			"base 100, distance 1000, time 0, levy 50, tax:sales 110, total 1260", 880, 220, 160},
		{"an included tax", func(t terms) terms { t.Taxes = []fare.Tax{vat}; return t },
			"base 100, distance 1000, time 0, included_tax -100, tax:vat 100, total 1100", 800, 200, 100},
		{"no tax is charged on another", func(t terms) terms { t.Taxes = []fare.Tax{vat, sales}; return t },
			"base 100, distance 1000, time 0, included_tax -100, tax:vat 100, tax:sales 100, total 1200", 800, 200, 200},
		{"each payee bears its own included tax", func(t terms) terms {
			t.Fees, t.Taxes = []fare.Item{{Name: "app", Amount: 220, Payee: fare.ToPlatform}}, []fare.Tax{vat}
			return t
		}, "base 100, distance 1000, time 0, app 220, included_tax -100, included_tax -20, tax:vat 120, total 1320", 800, 400, 120},
		{"surge spares fees", func(t terms) terms { t.Surge, t.BookingFee = fare.One*3/2, 100; return t },
			"base 100, distance 1000, time 0, surge 550, booking_fee 100, total 1750", 1400, 350, 0},
		{"a locked quote", func(t terms) terms { t.Taxes = []fare.Tax{sales}; return t.Locked() },
			"base 100, distance 500, time 0, tax:sales 60, total 660", 480, 120, 60},
		{"an agreed price includes all", func(t terms) terms { t.Fees, t.Taxes = levy, []fare.Tax{sales}; return t.Agreed(2250) },
			"agreed_price 2200, levy 50, included_tax -200, tax:sales 200, total 2250", 1600, 400, 250},
		{"an agreed price below the levy", func(t terms) terms { t.Fees = levy; return t.Agreed(30) },
			"agreed_price 0, levy 30, total 30", 0, 0, 30},
		{"a capped discount", func(t terms) terms {
			t.Discount = &fare.Discount{Code: "HALF", Share: fare.One / 2, Cap: 300}
			return t
		},
			"base 100, distance 1000, time 0, discount:HALF -300, total 800", 880, -80, 0},
		{"a free ride", func(t terms) terms { t.Fees, t.Discount = levy, &fare.Discount{Amount: 5000}; return t },
			"base 100, distance 1000, time 0, levy 50, discount -1150, total 0", 880, -930, 50},
		{"the platform bears a discount's rounding", func(t terms) terms { t.Step, t.Discount = 10, &fare.Discount{Amount: 33}; return t },
			"base 100, distance 1000, time 0, discount -33, rounding 3, total 1070", 880, 190, 0},
	} {
		booked := &fare.Terms{Rates: fare.Rates{Base: 100, PerKm: 100, Commission: fare.One / 5}, DistanceM: 5000, Factor: fare.One}
		f := tc.change(booked).Metered(&fare.Reading{DistanceM: 10_000}, fare.One)
		want := []fare.Line{{Account: "rider:r", Amount: -f.Total}, {Account: "driver:d", Amount: tc.driver}, {Account: fare.Platform, Amount: tc.platform}}
		if tc.government != 0 {
			want = append(want, fare.Line{Account: fare.Government, Amount: tc.government})
		}
		if got := itemised(f); got != tc.want || !slices.Equal(f.Split("r", "d"), want) {
			t.Errorf("%s: got %s split as %v, want %s split as %v", tc.name, got, f.Split("r", "d"), tc.want, want)
		}
	}
}

func TestAFixedPriceIsOnlyACeilingForADriveThatCannotHaveBeenMade(t *testing.T) {
	terms := (&fare.Terms{Rates: fare.Rates{PerKm: 100}, Factor: fare.One}).Agreed(900)
	for distanceM, want := range map[int64]int64{1000: 100, 20_000: 900} {
		if f := terms.Seen(fare.Reading{DistanceM: distanceM}, fare.One); f.Total != want {
			t.Errorf("%d m seen: got %s, want %d", distanceM, itemised(f), want)
		}
	}
}

func TestAnOperatorsAmountPaysAnExtraInFull(t *testing.T) {
	terms := &fare.Terms{Fees: []fare.Item{{Name: "parking", Amount: 1200, Payee: fare.ToDriver}}}
	terms.Taxes = []fare.Tax{{Name: "vat", Rate: fare.One / 5}}
	if f := terms.Set(5000); f.Total != 5000 || f.PaidTo(fare.ToDriver) != 1200 {
		t.Errorf("got %+v", f)
	}
}

func TestWhatOutlivesAFixedPrice(t *testing.T) {
	cash := &fare.Terms{Rates: fare.Rates{Base: 130, Rounding: fare.Rounding{Step: 100}}, Factor: fare.One}
	card := &fare.Terms{Rates: fare.Rates{Base: 130}, Factor: fare.One, Fixed: cash.Locked().Fixed}
	if quoted, metered := card.Quote().Total, card.Unlocked().Quote().Total; quoted != 100 || metered != 130 {
		t.Errorf("a card pays %d for a quote of 100, and %d without it", quoted, metered)
	}
	card.Surge = 2 * fare.One
	if f := card.Agreed(500).Unlocked().Quote(); f.Total != 130 {
		t.Errorf("after an agreed price, got %s", itemised(f))
	}
}

func TestTermsPriceAlikeBeforeADiscountAndAtTheBookedTime(t *testing.T) {
	was := &fare.Terms{Rates: fare.Rates{Base: 1200}, Factor: fare.One, Discount: &fare.Discount{Amount: 2000}}
	dearer, later := *was, *was
	dearer.Base, later.Factor = 1900, 2*fare.One
	if dearer.PricesLike(was, false) || later.PricesLike(was, true) || !later.PricesLike(was, false) {
		t.Error("only the time that has passed may leave the price alone")
	}
}
