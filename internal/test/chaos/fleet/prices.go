package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

// repriced differs each time, so that a price which is not locked moves. Its quotes
// are so brief that many a retry comes after the expiry.
func (a *actor) repriced(t client.Tariff) client.Tariff {
	t.Base += a.rand.Int64N(100)
	t.QuoteTTLS, t.Surge = 3, &client.SurgePolicy{Max: 2, Sensitivity: new(10.0)}
	return t
}

// raisePrices sets a new factor in the first town, where surge would otherwise be rare. The next call makes up for a failure.
func (a *actor) raisePrices(ctx context.Context, api *client.Client) {
	override := client.SurgeOverride{Zone: "zones/town", Factor: 1 + a.rand.Float64(), Until: time.Now().AddDate(20, 0, 0)}
	if set, err := api.PutSurgeOverride(ctx, "town", override); err == nil && len(set.Warnings) > 0 {
		const zone = `{"type": "Feature", "id": "town", "properties": {"radius_m": 5000}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`
		_, _ = api.PutFences(ctx, "zones", fmt.Appendf(nil, zone, towns[0].Lng, towns[0].Lat), client.FenceOptions{})
	}
}

// priced gives many a request a quote from some node or an agreed price, and some a discount.
func (a *actor) priced(ctx context.Context, c audit.Call) audit.Call {
	if !a.fleet.mayEdit() {
		return c
	}
	r := c.Request
	if a.chance(0.2) {
		r.Discount = &client.Discount{Code: c.Key, Amount: 1 + a.rand.Int64N(150)}
	}
	if a.chance(0.15) {
		r.AgreedPrice = new(250 + a.rand.Int64N(200))
	} else if a.chance(0.5) {
		quote, err := a.randomNode().api.Quote(ctx, client.QuoteRequest{Pickup: &r.Pickup, Dropoff: &r.Dropoff, Stops: r.Stops, Kind: r.Kind, Seats: r.Seats})
		if err == nil && quote.ID != "" {
			c.Quote, r.QuoteID = &quote, quote.ID
		}
	}
	return c
}
