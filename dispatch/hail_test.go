package dispatch_test

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// hailed is play for a trip that ann starts in the street, at the airport.
func hailed(t *testing.T, tariff fare.Tariff, steps string) *car {
	c := &car{script: &script{world: newWorld(t), delayed: map[string]bool{}, copies: map[string]func(){}}}
	book := c.book("t", "", nil)
	book.Request.Pickup, book.Request.Dropoff = north(0), north(0)
	book.Terms = tariff.Terms(fare.Journey{PickupZones: zonesAt(north(0)), DropoffZones: zonesAt(north(0)), Factor: fare.One})
	c.fix()
	c.apply("ann", dispatch.Command{Hail: &dispatch.Hail{DriverID: "ann", Book: *book}})
	for step := range strings.SplitSeq(steps, ";") {
		c.settle()
		c.step(strings.Fields(step))
	}
	return c
}

func TestAHailIsBilledFromItsTrail(t *testing.T) {
	flat, fees := plainTariff, plainTariff
	flat.FlatFares = []fare.FlatFare{{From: "airport", To: "centre", Amount: 5200}, {From: "airport", To: "airport", Amount: 9}}
	fees.BookingFee, fees.ZoneFees = 75, []fare.ZoneFee{{Zone: "airport", Pickup: 100, Dropoff: 40}, {Zone: "centre", Dropoff: 250}}
	for name, tc := range map[string]struct {
		tariff      fare.Tariff
		steps, want string
		endM        float64
	}{
		"metered":                        {plainTariff, "drive 5000 10m; complete ann", "1800 trail", 5000},
		"out and back":                   {plainTariff, "drive 2000 5m; drive 0 5m; complete ann", "1589 trail", 0}, // the meter cuts the turn
		"a flat fare, by its real ends":  {flat, "drive 5000 10m; complete ann", "5200 trail", 5000},
		"zone fees, and no booking fee":  {fees, "drive 5000 10m; complete ann", "2150 trail", 5000},
		"the phone dies on the way":      {fees, "drive 1000 2m; dark 5000 8m; complete ann", "1100 seen", 1000},
		"the phone dies near the pickup": {flat, "drive 150 1m; dark 5000 9m; complete ann", "830 seen", 150},
		"no trail":                       {plainTariff, "dark 5000 10m; complete ann", "pending", 0},
		"started by mistake":             {plainTariff, "stay 20s; complete ann", "pending", 0},
		"completed by an operator":       {plainTariff, "dark 5000 10m; complete operator reason=why", "pending", 0},
		"the clock jumps":                {plainTariff, "jump; complete ann", "pending", 0},
	} {
		t.Run(name, func(t *testing.T) {
			trip := hailed(t, tc.tariff, tc.steps).trip("t")
			if got := billed(trip); got != tc.want || geo.DistanceM(trip.Dropoff, north(tc.endM)) > 1 {
				t.Errorf("billed %s, ending at %v; want %s, at %v", got, trip.Dropoff, tc.want, north(tc.endM))
			}
		})
	}
}

func TestAHailsReviewNeedsAnAmount(t *testing.T) {
	c := hailed(t, plainTariff, "dark 5000 10m; complete ann")
	if refusal := c.apply("t", dispatch.Command{Decide: &dispatch.Decide{TripID: "t", Token: 1000}}).Refusal; refusal == nil || refusal.Code != dispatch.NoQuote {
		t.Errorf("charging the quote gave %+v", refusal)
	}
	if got := billed(c.apply("t", dispatch.Command{Decide: &dispatch.Decide{TripID: "t", Token: 1001, Amount: 1500}}).Trip); got != "1500 operator" {
		t.Errorf("charging 1500 billed %s", got)
	}
}
