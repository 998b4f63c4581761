package fare

import (
	"cmp"
	"math/bits"
	"slices"
)

// Quote prices the estimate.
func (t *Terms) Quote() *Fare { return t.price(Quoted, t.estimate(), t.Factor) }

// Metered prices a drive that began under a factor. If the reading is nil or
// flawed, the quote's distance and duration are priced, and the fare says why.
func (t *Terms) Metered(r *Reading, factor Ratio) *Fare {
	if r != nil && r.Flaw == "" {
		return t.price(Metered, *r, factor)
	}
	f := t.price(Quoted, t.estimate(), factor)
	f.Fallback = TooFewPoints
	if r != nil {
		f.Fallback = r.Flaw
	}
	return f
}

// Direct prices a shared drive that began under a factor, and went a share of the booked way.
func (t *Terms) Direct(share, factor Ratio) *Fare {
	return t.price(Direct, Reading{DistanceM: share.of(t.DistanceM), DurationS: share.of(t.DurationS)}, factor)
}

// Seen prices as much of a drive as a flawed reading shows.
func (t *Terms) Seen(r Reading, factor Ratio) *Fare {
	f := t.price(Seen, r, factor)
	f.Fallback = r.Flaw
	return f
}

// Set is a fare whose amount an operator has chosen.
func (t *Terms) Set(amount int64) *Fare {
	return t.single(SetByOperator, "fare", amount, slices.Concat(t.Fees, t.incurred.Extras))
}

// Cancellation is what a rider owes for cancelling this long after a driver accepted, or nil.
func (t *Terms) Cancellation(sinceAcceptMs int64) *Fare {
	return t.fee("cancel_fee", t.CancelFee, sinceAcceptMs >= t.CancelGraceS*1000)
}

// NoShow is what a rider owes whose driver waited this long in vain, or nil.
func (t *Terms) NoShow(waitedMs int64) *Fare {
	return t.fee("no_show_fee", t.NoShowFee, waitedMs >= t.NoShowWaitS*1000)
}

func (t *Terms) fee(name string, amount int64, due bool) *Fare {
	if !due || amount == 0 {
		return nil
	}
	return t.single(Fee, name, amount, nil)
}

// single is a fare of one amount, which is all that the rider pays.
func (t *Terms) single(basis Basis, name string, amount int64, within []Item) *Fare {
	f := &Fare{Currency: t.Currency, Basis: basis, Items: t.inclusive(name, amount, within), Total: amount}
	f.merge(Rounding{Step: t.Step}.item(f.Total))
	return t.share(f)
}

// inclusive itemises an amount that includes every tax. As far as it goes, it
// first pays those of some items that are not shared.
func (t *Terms) inclusive(name string, amount int64, within []Item) []Item {
	f := &Fare{Items: []Item{{Name: name, Amount: amount}}}
	for _, item := range within {
		item.Amount += addedTo(item, t.Taxes)
		if item.Amount = min(item.Amount, f.Items[0].Amount); item.Payee != ToShare && item.Amount > 0 {
			f.Items[0].Amount -= item.Amount
			f.Items = append(f.Items, item)
		}
	}
	f.addTaxes(allIncluded(t.Taxes), f.Items)
	return f.Items
}

// estimate is the drive that was quoted.
func (t *Terms) estimate() Reading { return Reading{DistanceM: t.DistanceM, DurationS: t.DurationS} }

func (t *Terms) price(basis Basis, drive Reading, factor Ratio) *Fare {
	f := t.itemise(drive, factor)
	f.Basis = basis
	untaxed, rounding := 0, t.Rounding
	// A car that cannot have driven the booked way earns no more than it was seen to.
	if fixed := t.Fixed; fixed != nil && (basis != Seen || sum(fixed.Items, nil) <= t.taxed(f).Total) {
		f.Items, f.Total, f.Factor, f.Surge, f.Fixed = slices.Clone(fixed.Items), sum(fixed.Items, nil), fixed.Factor, fixed.Surge, true
		untaxed, rounding = len(f.Items), fixed.Rounding
	}
	t.addIncurred(f)
	f.addTaxes(t.Taxes, f.Items[untaxed:])
	rounding = cmp.Or(rounding, Rounding{Step: t.Step})
	f.merge(rounding.item(f.Total))
	// The driver's part is settled by now, so the platform bears the rounding of a discount too.
	if discount := t.Discount.item(f.Total, sum(t.incurred.Extras, nil)); discount.Amount != 0 {
		f.add(discount)
		rest := rounding.item(f.Total)
		rest.Payee = ToPlatform
		f.merge(rest)
	}
	return t.share(f)
}

// taxed is a copy of a fare, with its taxes.
func (t *Terms) taxed(f *Fare) *Fare {
	taxed := *f
	taxed.Items = slices.Clone(f.Items)
	taxed.addTaxes(t.Taxes, f.Items)
	return &taxed
}

// itemise gives a fare with a drive and the fees.
func (t *Terms) itemise(drive Reading, factor Ratio) *Fare {
	f := &Fare{
		Currency: t.Currency, Class: t.Class, Items: make([]Item, 0, 4),
		DistanceM: min(max(drive.DistanceM, 0), maxDistanceM), DurationS: min(max(drive.DurationS, 0), maxDurationS),
	}
	if t.Flat != nil {
		f.add(Item{Name: "flat_fare", Amount: *t.Flat})
	} else {
		if f.add(Item{Name: "base", Amount: factor.of(t.Base)}); t.Meter != nil {
			f.add(Item{Name: "meter", Amount: factor.of(t.Meter.charge(f, drive.Pace, t.Start, t.Holidays))})
		} else {
			f.add(Item{Name: "distance", Amount: mulDiv(t.PerKm, f.DistanceM*int64(factor), 1000*int64(One))})
			f.add(Item{Name: "time", Amount: mulDiv(t.PerMinute, f.DurationS*int64(factor), 60*int64(One))})
		}
		if factor != One {
			f.Factor = factor
		}
	}
	f.merge(Item{Name: "pool_discount", Amount: -t.PoolDiscount.of(f.Total)})
	if t.Flat == nil {
		f.merge(Item{Name: "minimum", Amount: max(0, t.Minimum-f.Total)})
		if t.Surge > One {
			f.Surge = t.Surge
			f.merge(Item{Name: "surge", Amount: (t.Surge - One).of(f.Total)})
		}
	}
	f.merge(Item{Name: "booking_fee", Amount: t.BookingFee})
	for _, fee := range t.Fees {
		f.add(fee)
	}
	return f
}

// item takes a total to a multiple of the step.
func (r Rounding) item(total int64) Item {
	step := max(1, r.Step)
	item := Item{Name: "rounding", Amount: -(total % step)}
	if item.Amount != 0 && !r.Down && (r.Up || -2*item.Amount >= step) {
		item.Amount += step
	}
	return item
}

// share sets the commission of a fare that has all its items.
func (t *Terms) share(f *Fare) *Fare {
	f.Commission = t.Commission.of(max(0, f.PaidTo(ToShare))) + f.PaidTo(ToPlatform)
	return f
}

func (f *Fare) add(item Item) {
	f.Items = append(f.Items, item)
	f.Total += item.Amount
}

// merge adds an item to the one of its name and payee, if there is one. It leaves out an item of 0.
func (f *Fare) merge(item Item) {
	if i := slices.IndexFunc(f.Items, func(had Item) bool { return had.Name == item.Name && had.Payee == item.Payee }); i >= 0 {
		f.Items[i].Amount += item.Amount
		f.Total += item.Amount
	} else if item.Amount != 0 {
		f.add(item)
	}
}

// PaidTo adds up a payee's items.
func (f *Fare) PaidTo(payee Payee) int64 {
	return sum(f.Items, func(i Item) bool { return i.Payee == payee })
}

// sum adds up the items that count, or all of them if counts is nil.
func sum(items []Item, counts func(Item) bool) (total int64) {
	for _, item := range items {
		if counts == nil || counts(item) {
			total += item.Amount
		}
	}
	return total
}

func (r Ratio) of(amount int64) int64 { return mulDiv(amount, int64(r), int64(One)) }

// mulDiv is a × b ÷ divisor with a half rounded up, by way of 128 bits. None is negative.
func mulDiv(a, b, divisor int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	quotient, remainder := bits.Div64(high, low, uint64(divisor))
	if 2*remainder >= uint64(divisor) {
		quotient++
	}
	return int64(quotient)
}
