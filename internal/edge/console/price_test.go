package console_test

import (
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
)

// confirmAt waits for a price, sends the form, and holds the trip to what was shown.
func (d desk) confirmAt(total int64, label string, trip func() client.Trip) {
	d.t.Helper()
	d.AwaitText(".estimate", fmt.Sprintf("$%.2f%s", float64(total)/100, label))
	d.Press("#detail footer .primary")
	d.AwaitText("#detail .summary", "")
	if got := trip().Quote; got.Total != total || got.Fixed != (label != "Estimate") {
		d.t.Errorf("shown %d (%s), and billed %+v", total, label, got)
	}
}

func (d desk) agreePrices() {
	ctx := d.t.Context()
	d.setTariff(client.Tariff{Currency: "USD", Base: 1000, Surge: &client.SurgePolicy{Max: 3}})
	must(d.api.PutSurgeOverride(ctx, "match", client.SurgeOverride{Zone: "cities/0301", Factor: 2, Until: time.Now().Add(time.Hour)}))
	defer func() {
		if err := d.api.DeleteSurgeOverride(ctx, "match"); err != nil {
			d.t.Error(err)
		}
	}()
	begin := func(rider string) func() client.Trip {
		d.visit("desk?book=new")
		d.Fill(`[name="rider_id"]`, rider)
		d.Fill(`[name="requires"]`, "sleigh") // so that no car is offered it
		d.Type(`[name="pickup"]`, "asen & 2\r")
		d.Await(`document.activeElement.name === "dropoff"`)
		d.Type(`[name="dropoff"]`, "cedar & 4\r")
		d.AwaitText(".estimate", "$20.00Fixed")
		return func() client.Trip { return d.onlyTripOf(rider) }
	}

	trip := begin("metered")
	d.Type(`[name="fixed"]`, " ")
	d.Fill(`[name="discount"]`, "1.50")
	d.confirmAt(850, "Estimate", trip)

	trip = begin("couponed")
	d.Fill(`[name="discount_code"]`, "SPRING")
	d.AwaitText(".estimate", "Give the discount")
	d.Fill(`[name="discount"]`, "10%")
	d.confirmAt(1800, "Fixed", trip)
	d.AwaitText("#detail", "Discount SPRING")

	trip = begin("haggler")
	d.Fill(`[name="agreed_price"]`, "12.345")
	d.AwaitText(".estimate", "must be an amount in USD")
	d.Fill(`[name="agreed_price"]`, "12.34")
	d.confirmAt(1234, "Agreed", trip)

	d.setTariff(client.Tariff{Currency: "USD", Base: 1000, Surge: &client.SurgePolicy{Max: 3, RequireQuote: true}})
	trip = begin("unquoted")
	d.Type(`[name="fixed"]`, " ")
	d.AwaitText(".estimate", "$10.00Estimate")
	d.Press("#detail footer .primary")
	d.AwaitText("#detail footer", "A surge is in force")
	d.confirmAt(2000, "Fixed", trip)
}

func (d desk) editPrices() {
	ctx, later := d.t.Context(), time.Now().Add(48*time.Hour)
	d.setTariff(client.Tariff{Currency: "USD", Base: 1000, Periods: []client.Period{{Dates: []string{later.UTC().AddDate(0, 0, 3).Format(time.DateOnly)}, From: "00:00", To: "00:00", Factor: 2}}})
	book := func(r client.TripRequest) (edit func(field, value string), read func() client.Trip) {
		r.Pickup, r.Dropoff = corner(0, 0), corner(2, 2)
		id := must(d.api.RequestTrip(ctx, r)).ID
		d.cancelAtEnd(id)
		return func(field, value string) {
			d.visit("desk?edit=" + id)
			d.Fill(`[name="`+field+`"]`, value)
		}, func() client.Trip { return d.trip(id) }
	}
	// The browser has this machine's time zone.
	daysLater := func(days int) string {
		return later.Add(time.Duration(days) * 24 * time.Hour).Format("2006-01-02T15:04")
	}

	edit, trip := book(client.TripRequest{RiderID: "agreed", PickupAt: later, AgreedPrice: new(int64(700))})
	edit("pickup_at", daysLater(3))
	d.Await(`document.querySelector('[name="fixed"]').disabled`)
	d.confirmAt(700, "Fixed, as booked", trip)

	quote := must(d.api.Quote(ctx, client.QuoteRequest{Pickup: new(corner(0, 0)), Dropoff: new(corner(2, 2)), PickupAt: later}))
	edit, trip = book(client.TripRequest{RiderID: "quoted", PickupAt: later, QuoteID: quote.ID, Discount: &client.Discount{Amount: 100}})
	edit("pickup_at", daysLater(1))
	d.confirmAt(900, "Fixed, as booked", trip)
	edit("pickup_at", daysLater(3))
	d.AwaitText(".estimate", "$20.00Fixed · before its discount")
	d.Press("#edit .primary")
	d.AwaitText("#toast", "The price is $19.00")

	for rider, r := range map[string]client.TripRequest{
		"overdue": {PickupAt: time.Now().Add(-90 * time.Second), Requires: []string{"sleigh"}},
		"parcel":  {Kind: client.KindDelivery, PickupAt: later, ReadyAt: later.Add(time.Hour)},
	} {
		r.RiderID, r.AgreedPrice = rider, new(int64(700))
		edit, trip = book(r)
		edit("dropoff", "birch & 3rd")
		d.Press(`[name="dropoff"]`)
		d.confirmAt(1000, "Fixed", trip)
	}
}
