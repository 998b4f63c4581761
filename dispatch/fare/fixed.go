package fare

import "slices"

// FixedPrice stands in for the drive and all else that a quote shows. Waiting and extras add to it.
type FixedPrice struct {
	// Items include taxes, but neither rounding nor a discount.
	Items []Item `cbor:"1,keyasint"`
	// Agreed says that a backend set the price. Otherwise it is a quote's.
	Agreed bool `cbor:"2,keyasint,omitempty"`
	// Factor and Surge are those that the Items include, or 0.
	Factor Ratio `cbor:"3,keyasint,omitempty"`
	Surge  Ratio `cbor:"4,keyasint,omitempty"`
	// Rounding is the one that the price was shown with, however it is then paid.
	Rounding Rounding `cbor:"5,keyasint,omitzero"`
}

// Discount is an Amount, or else a Share of the total without extras. The platform bears it.
type Discount struct {
	Code   string `cbor:"1,keyasint,omitempty"`
	Amount int64  `cbor:"2,keyasint,omitempty"`
	Share  Ratio  `cbor:"3,keyasint,omitempty"` // up to One
	// Cap, if above 0, is the most that it takes off.
	Cap int64 `cbor:"4,keyasint,omitempty"`
}

// Locked gives the terms with their quote as a fixed price.
func (t *Terms) Locked() *Terms {
	terms := *t
	if t.Fixed == nil {
		f := t.taxed(t.itemise(t.estimate(), t.Factor))
		terms.Fixed = &FixedPrice{Items: f.Items, Factor: f.Factor, Surge: f.Surge, Rounding: t.Rounding}
	}
	return &terms
}

// IsAgreed reports whether the terms, which may be nil, have an agreed price.
func (t *Terms) IsAgreed() bool { return t != nil && t.Fixed != nil && t.Fixed.Agreed }

// Unlocked gives the terms with no fixed price.
func (t *Terms) Unlocked() *Terms {
	terms := *t
	terms.Fixed = nil
	return &terms
}

// Agreed gives the terms with a fixed price that is an amount, all taxes included. As
// far as it goes, it first pays those of the quote's items that take no commission.
func (t *Terms) Agreed(amount int64) *Terms {
	terms := *t
	terms.Fixed, terms.Surge = &FixedPrice{Items: t.inclusive("agreed_price", amount, t.Fees), Agreed: true, Rounding: t.Rounding}, 0
	return &terms
}

// Extended adds to the fixed price a share of what the drive alone would cost without it.
func (t *Terms) Extended(share Ratio, price func(*Terms) *Fare) *Terms {
	drive := t.Unlocked()
	drive.Discount, drive.incurred = nil, Incurred{}
	f := &Fare{Items: slices.Clone(t.Fixed.Items)}
	for _, item := range t.inclusive("further", share.of(price(drive).Total), nil) {
		f.merge(item)
	}
	terms := *t
	terms.Fixed = new(*t.Fixed)
	terms.Fixed.Items = f.Items
	return &terms
}

// PricesLike reports whether the terms price the drive of some others as those do, before
// any discount. Unless the booking was retimed, the time that has passed does not count.
func (t *Terms) PricesLike(was *Terms, retimed bool) bool {
	terms := t.Unlocked()
	if terms.DistanceM, terms.DurationS = was.DistanceM, was.DurationS; !retimed {
		terms.Start, terms.Factor = was.Start, was.Factor
		terms = terms.settled()
	}
	return sum(terms.Locked().Fixed.Items, nil) == sum(was.Unlocked().Locked().Fixed.Items, nil)
}

// item is the discount, which may be nil, on a total that holds some extras.
func (d *Discount) item(total, extras int64) Item {
	if d == nil {
		return Item{}
	}
	amount := d.Amount + d.Share.of(max(0, total-extras))
	if d.Cap > 0 {
		amount = min(amount, d.Cap)
	}
	item := Item{Name: "discount", Amount: -min(amount, total), Payee: ToPlatform}
	if d.Code != "" {
		item.Name += ":" + d.Code
	}
	return item
}
