package fare

import "math/bits"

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

func (t *Terms) single(basis Basis, name string, amount int64) *Fare {
	return t.total(&Fare{Currency: t.Currency, Basis: basis, Items: []Item{{name, amount}}, Total: amount})
}

func (t *Terms) price(basis Basis, distanceM, durationS int64, factor Ratio) *Fare {
	f := &Fare{
		Currency: t.Currency, Basis: basis, Items: make([]Item, 0, 4),
		DistanceM: min(max(distanceM, 0), maxDistanceM), DurationS: min(max(durationS, 0), maxDurationS),
	}
	if t.Flat != nil {
		f.add("flat_fare", *t.Flat)
	} else {
		f.add("base", factor.of(t.Base))
		f.add("distance", mulDiv(t.PerKm, f.DistanceM*int64(factor), 1000*int64(One)))
		f.add("time", mulDiv(t.PerMinute, f.DurationS*int64(factor), 60*int64(One)))
		if factor != One {
			f.Factor = factor
		}
	}
	if discount := t.PoolDiscount.of(f.Total); discount > 0 {
		f.add("pool_discount", -discount)
	}
	if t.Flat == nil && f.Total < t.Minimum {
		f.add("minimum", t.Minimum-f.Total)
	}
	if t.BookingFee > 0 {
		f.add("booking_fee", t.BookingFee)
	}
	for _, fee := range t.ZoneFees {
		f.add(fee.Name, fee.Amount)
	}
	return t.total(f)
}

// total rounds a fare that has all its items, and sets its commission.
func (t *Terms) total(f *Fare) *Fare {
	if t.Step > 1 && f.Total%t.Step != 0 {
		f.add("rounding", mulDiv(f.Total, 1, t.Step)*t.Step-f.Total)
	}
	f.Commission = t.Commission.of(f.Total)
	return f
}

func (f *Fare) add(name string, amount int64) {
	f.Items = append(f.Items, Item{Name: name, Amount: amount})
	f.Total += amount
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
