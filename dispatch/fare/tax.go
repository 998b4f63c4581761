package fare

import "slices"

// Tax is a share of every item that is neither exempt nor itself the government's.
// Several taxes have the same base: none is charged on another.
type Tax struct {
	Name string `cbor:"1,keyasint"`
	Rate Ratio  `cbor:"2,keyasint"` // above 0, up to One
	// Included says that the tariff's amounts already hold the tax.
	Included bool `cbor:"3,keyasint,omitempty"`
}

// includedTax names the item that takes taxes out of the amounts that hold them.
const includedTax = "included_tax"

// Taxes gives the items that are a percentage tax, each with its TaxRate.
func (f *Fare) Taxes() []Item {
	return slices.DeleteFunc(slices.Clone(f.Items), func(i Item) bool { return i.TaxRate == 0 })
}

// addTaxes taxes some of the fare's items. An included tax is also taken off each
// payee's part, so that the items still sum to the total and say who gets what.
func (f *Fare) addTaxes(taxes []Tax, items []Item) {
	gross := One
	for _, tax := range taxes {
		if tax.Included {
			gross += tax.Rate
		}
	}
	taxable := func(payees ...Payee) int64 {
		return sum(items, func(i Item) bool { return !i.Exempt && slices.Contains(payees, i.Payee) })
	}
	payees := []Payee{ToShare, ToDriver, ToPlatform}
	base := taxable(payees...)
	if base <= 0 {
		return
	}
	var included int64
	var due []Item
	for _, tax := range taxes {
		item := Item{Name: "tax:" + tax.Name, Amount: mulDiv(base, int64(tax.Rate), int64(gross)), Payee: ToGovernment, TaxRate: tax.Rate}
		if due = append(due, item); tax.Included {
			included += item.Amount
		}
	}
	// Running sums share it out with no remainder.
	var taken int64
	for i, payee := range payees {
		upTo := mulDiv(included, taxable(payees[:i+1]...), base)
		f.merge(Item{Name: includedTax, Amount: taken - upTo, Payee: payee})
		taken = upTo
	}
	for _, item := range due {
		f.merge(item)
	}
}

func allIncluded(taxes []Tax) []Tax {
	taxes = slices.Clone(taxes)
	for i := range taxes {
		taxes[i].Included = true
	}
	return taxes
}

// addedTo is the taxes that come on top of an item.
func addedTo(item Item, taxes []Tax) int64 {
	if item.Exempt || item.Payee == ToGovernment || item.Amount <= 0 {
		return 0
	}
	added, gross := Ratio(0), One
	for _, tax := range taxes {
		if tax.Included {
			gross += tax.Rate
		} else {
			added += tax.Rate
		}
	}
	return mulDiv(item.Amount, int64(added), int64(gross))
}
