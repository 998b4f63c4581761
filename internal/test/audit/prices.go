package audit

import (
	"slices"

	"github.com/hailring/hailring/client"
)

// checkPrices checks that a trip keeps the price that it was booked at until its route
// changes, that it has no surge that its rider was not shown, and that a retry outlives its quote.
func checkPrices(r record, report reporter) {
	requests, taken := map[order]Call{}, map[string]Call{}
	for _, c := range r.Calls {
		if c.Op != Request {
			continue
		}
		requests[order{c.Request.RiderID, c.Request.Dropoff}] = c
		if first, was := taken[c.Key]; !was && c.Succeeded() {
			taken[c.Key] = c
		} else if was && c.Problem != nil && c.Problem.Code == "quote_expired" && c.Invoked > first.Returned {
			report("key %s made trip %s, and its retry was told that the quote had expired", c.Key, first.Trip.ID)
		}
	}
	for _, trip := range r.Trips {
		request := requests[order{trip.RiderID, trip.Dropoff}]
		for _, f := range []*client.Fare{trip.Quote, trip.Fare} {
			if f != nil && f.Surge != 0 && (request.Quote == nil || f.Surge != request.Quote.Surge) {
				report("trip %s has a surge of %v, which its rider was not shown", trip.ID, f.Surge)
			}
		}
		price, fixed := request.price()
		edited := func(field string) bool {
			return slices.ContainsFunc(trip.Edits, func(e client.Edit) bool { return slices.Contains(e.Fields, field) })
		}
		fixed = fixed && !trip.Returning && !edited("dropoff")
		if request.Quote != nil && edited("seats") { // the tariff may price them
			fixed = fixed && trip.Quote.Fixed
		}
		if q := trip.Quote; q != nil && (q.Fixed != fixed || fixed && q.Total != price) {
			report("trip %s has the quote %+v; a price of %d should hold: %v", trip.ID, q, price, fixed)
		}
		// Only a trail can show that the ride ended elsewhere.
		if f := trip.Fare; f != nil && (f.Fixed && !fixed || fixed && (f.Fixed || f.Basis == "quote") && f.Total-incurred(f) != price) {
			report("trip %s has the fare %+v; a price of %d should hold: %v", trip.ID, f, price, fixed)
		}
	}
}

// incurred is what a fare has on top of a fixed price. Taxes must be included ones.
func incurred(f *client.Fare) (sum int64) {
	for _, item := range f.Items {
		if item.Name == "waiting" || item.Name == "further" || item.Name == "extra:"+Tolls {
			sum += item.Amount
		}
	}
	return sum
}

// price is what a request has fixed, if it has. A discount must be an amount.
func (c Call) price() (price int64, fixed bool) {
	switch {
	case c.Quote != nil:
		price = c.Quote.Total
	case c.Request != nil && c.Request.AgreedPrice != nil:
		price = *c.Request.AgreedPrice
	default:
		return 0, false
	}
	if d := c.Request.Discount; d != nil {
		price -= d.Amount
	}
	return price, true
}
