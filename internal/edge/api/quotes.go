package api

import (
	"cmp"
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
)

const maxQuoteBytes = 8 << 20

type quoteInput struct{ Body client.QuoteRequest }

func (m member) quote(ctx context.Context, in *quoteInput) (*reply[client.Fare], error) {
	q := in.Body
	fixes := make([]fare.Fix, len(q.Trail))
	for i, f := range q.Trail {
		fixes[i] = fare.Fix{At: f.Time.UnixMilli(), Point: geo.Point{Lat: f.Lat, Lng: f.Lng}, AccuracyM: f.AccuracyM}
	}
	start := time.Now()
	if first, last, ok := fare.Ends(fixes); ok {
		q.Pickup, q.Dropoff = cmp.Or(q.Pickup, (*client.Point)(&first.Point)), cmp.Or(q.Dropoff, (*client.Point)(&last.Point))
		start = time.UnixMilli(first.At)
	}
	if !q.PickupAt.IsZero() {
		start = q.PickupAt
	}
	if err := firstOf(checkEnd("pickup", q.Pickup), checkEnd("dropoff", q.Dropoff)); err != nil {
		return nil, err
	}
	if err := m.Layers.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	terms, err := m.Pricing.Terms(dispatch.Request{Kind: dispatch.Kind(q.Kind), Pickup: geo.Point(*q.Pickup), Dropoff: geo.Point(*q.Dropoff)}, start)
	switch {
	case err != nil:
		return nil, err
	case terms == nil:
		return nil, fault.New(fault.NotFound, "tariff_not_found", "no tariff covers the pickup: set one for its city, or PUT /v1/tariffs/default")
	case q.Trail == nil:
		return &reply[client.Fare]{*m.ownFare(showQuote(terms))}, nil
	default:
		return &reply[client.Fare]{*m.ownFare(showFare(terms.Metered(new(fare.Meter(fixes)), terms.Factor)))}, nil
	}
}

func checkEnd(field string, p *client.Point) *problem {
	if p == nil {
		return invalid(field, isRequired+" unless trail has at least two usable points")
	}
	return checkPlace(field, *p)
}

func showQuote(terms *fare.Terms) *client.Fare {
	if terms == nil {
		return nil
	}
	return showFare(terms.Quote())
}

func showFare(f *fare.Fare) *client.Fare {
	if f == nil {
		return nil
	}
	shown := &client.Fare{
		Currency: f.Currency, Total: f.Total, Items: make([]client.FareItem, len(f.Items)),
		DistanceM: float64(f.DistanceM), DurationS: float64(f.DurationS),
		Basis: string(f.Basis), Fallback: string(f.Fallback), Factor: showRatio(cmp.Or(f.Factor, fare.One)), Commission: f.Commission,
	}
	for i, item := range f.Items {
		shown.Items[i] = client.FareItem(item)
	}
	return shown
}
