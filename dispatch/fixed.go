package dispatch

import (
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// The codes for a booking or an edit whose price cannot be settled.
const (
	QuoteInvalid  Code = "quote_invalid"
	QuoteMismatch Code = "quote_mismatch"
	QuoteExpired  Code = "quote_expired"
	QuoteRequired Code = "quote_required"
)

// KeepsAgreement reports whether an edit leaves alone all that an agreed price was for.
func (t *Trip) KeepsAgreement(r Request) bool {
	return slices.Equal(r.Waypoints(), t.Waypoints()) && r.Seats == t.Seats && slices.Equal(r.Requires, t.Requires)
}

// Edited gives the terms that an edit has quoted, with what carries over from the trip's. A fixed
// price ends with its route, and a quote's also once the tariff prices the booking otherwise.
func (t *Trip) Edited(r Request, city string, quoted *fare.Terms) *fare.Terms {
	was := t.Terms
	if was == nil || quoted == nil {
		return quoted
	}
	terms := *quoted
	if city != t.City && terms.Currency == was.Currency {
		terms.Discount = was.Discount
	}
	if was.Fixed != nil && (!slices.Equal(r.Waypoints(), t.Waypoints()) || !was.IsAgreed() && !terms.PricesLike(was, r.NotBefore() != t.NotBefore())) {
		terms.Fixed = nil
	}
	return &terms
}

// asDriven prices a ride whose trail shows where it went. A fixed price holds by any roads
// between the booked points. It is the most for a shorter way. A longer way adds only its further
// part, or a driver could swap the price for the meter by driving on.
func (t *Trip) asDriven(terms *fare.Terms, began geo.Point, reached []geo.Point, ended geo.Point, price func(*fare.Terms) *fare.Fare) *fare.Fare {
	fixed := price(terms)
	if terms.Fixed == nil || len(reached) == len(t.Stops) && max(geo.DistanceM(began, t.Pickup), geo.DistanceM(ended, t.Dropoff)) <= NearM {
		return fixed
	}
	metered := price(terms.Unlocked())
	if bookedM, drivenM := fare.PathM(t.Pickup, t.StopPoints(), t.Dropoff), fare.PathM(began, reached, ended); drivenM > bookedM {
		if metered.Total <= fixed.Total {
			return fixed
		}
		fixed = price(terms.Extended(fare.Ratio(math.Round((1-bookedM/drivenM)*float64(fare.One))), price))
	}
	if metered.Total < fixed.Total {
		return metered
	}
	return fixed
}
