package fare

import (
	"math/bits"
	"slices"
)

// Quote prices the estimate.
func (t *Terms) Quote() *Fare { return t.price(Quoted, t.DistanceM, t.DurationS, t.Factor) }

// Metered prices a drive that began under a factor. If the reading is nil or
// flawed, the quote's distance and duration are priced, and the fare says why.
func (t *Terms) Metered(r *Reading, factor Ratio) *Fare {
	if r != nil && r.Flaw == "" {
		return t.price(Metered, r.DistanceM, r.DurationS, factor)
	}
	f := t.price(Quoted, t.DistanceM, t.DurationS, factor)
	f.Fallback = TooFewPoints
	if r != nil {
		f.Fallback = r.Flaw
	}
	return f
}

// Direct prices a shared drive that began under a factor, and went a share of the booked way.
func (t *Terms) Direct(share, factor Ratio) *Fare {
	return t.price(Direct, share.of(t.DistanceM), share.of(t.DurationS), factor)
}

// Seen prices as much of a drive as a flawed reading shows.
func (t *Terms) Seen(r Reading, factor Ratio) *Fare {
	f := t.price(Seen, r.DistanceM, r.DurationS, factor)
	f.Fallback = r.Flaw
	return f
}

// Set is a fare whose amount an operator has chosen.
func (t *Terms) Set(amount int64) *Fare { return t.single(SetByOperator, "fare", amount) }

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
	return t.single(Fee, name, amount)
}

// single is a fare of one item. Its amount is all that the rider pays, so it includes any tax.
func (t *Terms) single(basis Basis, name string, amount int64) *Fare {
	f := &Fare{Currency: t.Currency, Basis: basis}
	f.add(Item{Name: name, Amount: amount})
	f.addTaxes(allIncluded(t.Taxes), f.Items)
	f.merge(t.rounding(f.Total))
	return t.share(f)
}

// estimate is a fare with no items yet, for the booked way.
func (t *Terms) estimate(basis Basis) *Fare { return t.blank(basis, t.DistanceM, t.DurationS) }

func (t *Terms) blank(basis Basis, distanceM, durationS int64) *Fare {
	return &Fare{
		Currency: t.Currency, Basis: basis, Items: make([]Item, 0, 4),
		DistanceM: min(max(distanceM, 0), maxDistanceM), DurationS: min(max(durationS, 0), maxDurationS),
	}
}

func (t *Terms) price(basis Basis, distanceM, durationS int64, factor Ratio) *Fare {
	f := t.itemise(t.blank(basis, distanceM, durationS), factor)
	f.addTaxes(t.Taxes, f.Items)
	// A car that cannot have driven the booked way earns no more than it was seen to.
	if fixed := t.Fixed; fixed != nil && (basis != Seen || sum(fixed.Items, nil) <= f.Total) {
		f.Items, f.Total, f.Factor, f.Surge, f.Fixed = slices.Clone(fixed.Items), sum(fixed.Items, nil), fixed.Factor, fixed.Surge, true
	}
	f.merge(t.rounding(f.Total))
	// The driver's part is settled by now, so the platform bears the rounding of a discount too.
	if discount := t.Discount.item(f.Total, 0); discount.Amount != 0 {
		f.add(discount)
		rounding := t.rounding(f.Total)
		rounding.Payee = ToPlatform
		f.merge(rounding)
	}
	return t.share(f)
}

// itemise adds the drive and the fees to a blank fare.
func (t *Terms) itemise(f *Fare, factor Ratio) *Fare {
	if t.Flat != nil {
		f.add(Item{Name: "flat_fare", Amount: *t.Flat})
	} else {
		f.add(Item{Name: "base", Amount: factor.of(t.Base)})
		f.add(Item{Name: "distance", Amount: mulDiv(t.PerKm, f.DistanceM*int64(factor), 1000*int64(One))})
		f.add(Item{Name: "time", Amount: mulDiv(t.PerMinute, f.DurationS*int64(factor), 60*int64(One))})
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
	for _, fee := range t.ZoneFees {
		f.add(fee)
	}
	return f
}

// rounding is the item that takes a total to a multiple of the step.
func (t *Terms) rounding(total int64) Item {
	step := max(1, t.Step)
	return Item{Name: "rounding", Amount: mulDiv(total, 1, step)*step - total}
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
