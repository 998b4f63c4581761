package dispatch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func itemsOf(f *fare.Fare) string {
	var items []string
	for _, item := range f.Items {
		if item.Amount != 0 {
			items = append(items, fmt.Sprint(item.Name, " ", item.Amount))
		}
	}
	return strings.Join(items, ", ")
}

// A second of waiting costs 1, and so does a second of the drive.
var waitingTariff = fare.Tariff{Rates: fare.Rates{
	Currency: "EUR", PerMinute: 60, PickupWaiting: &fare.Waiting{FreeS: 120, PerMinute: 60, MaxS: 600}, Extras: []fare.Extra{{Name: "tolls", Max: 500}},
}}

func TestWaitingAtThePickup(t *testing.T) {
	const drive = "; drive 5000 10m; complete ann"
	for name, tc := range map[string]struct {
		in          string
		fromM       float64
		steps, want string
	}{
		"within the allowance":    {steps: "stay 5m; arrive ann; stay 2m; start ann" + drive, want: "time 600"},
		"after the allowance":     {steps: "arrive ann; stay 5m; start ann" + drive, want: "time 600, waiting 180"},
		"up to the limit":         {steps: "arrive ann; stay 20m; start ann" + drive, want: "time 600, waiting 600"},
		"with no arrive":          {steps: "stay 5m; start ann" + drive, want: "time 600"},
		"arrive sent from afar":   {fromM: 2000, steps: "arrive ann; stay 5m; drive 0 4s; stay 3m; start ann" + drive, want: "time 600, waiting 60"},
		"away in between":         {steps: "arrive ann; stay 96s; drive 300 4s; stay 296s; drive 0 4s; stay 100s; start ann" + drive, want: "time 600, waiting 80"},
		"before the rider is due": {in: "5m", steps: "arrive ann; stay 8m; start ann" + drive, want: "time 600, waiting 60"},
		"a silent phone":          {steps: "arrive ann; stay 100s; dark 0 10m; start ann" + drive, want: "time 600, waiting 40"},
		"a start reported late":   {steps: "arrive ann; stay 5m; start ann ago=2m" + drive, want: "time 720, waiting 60"},
		"ended by an operator":    {steps: "arrive ann; stay 5m; start ann; extra 250; complete operator", want: "time 600, waiting 180, extra:tolls 250"},
	} {
		if got := itemsOf(play(t, waitingTariff, map[string]string{"in": tc.in}, tc.fromM, tc.steps).Fare); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestWaitingAtStopsIsChargedOnce(t *testing.T) {
	byTime := waitingTariff
	byTime.StopWaiting = &fare.Waiting{FreeS: 60, PerMinute: 120}
	metered := byTime
	metered.Meter = &fare.Taximeter{Unit: fare.Unit{Amount: 1, Mm: 100_000, Ms: 8000}}
	unpaused := metered
	unpaused.StopWaiting = nil
	// At 15 m/s, only one fix of each visit is at the stop before the car leaves it.
	const run = "start ann; drive 1800 2m; stay 5m; mark 1; drive 3600 2m; stay 40s; mark 2; drive 5040 96s; complete ann"
	for name, tc := range map[string]struct {
		tariff      fare.Tariff
		steps, want string
	}{
		"each stop has an allowance":      {byTime, run, "time 336, stop_waiting 480"},
		"the meter pauses":                {metered, run, "meter 50, stop_waiting 480"},
		"with no price, the meter runs":   {unpaused, run, "meter 92"},
		"a wait after the mark":           {byTime, "start ann; drive 1800 2m; mark 1; stay 5m; drive 3600 2m; mark 2; drive 5040 96s; complete ann", "time 636"},
		"a wait elsewhere, before a mark": {byTime, "start ann; drive 900 1m; stay 5m; mark 1; mark 2; drive 5040 276s; complete ann", "time 636"},
	} {
		if got := itemsOf(play(t, tc.tariff, map[string]string{"stops": "1800 3600"}, 0, tc.steps).Fare); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAnExtraMakesAnEarlierBillStale(t *testing.T) {
	c := &car{script: priced(t, waitingTariff.Terms(fare.Journey{Factor: fare.One}).Agreed(900), nil)}
	for step := range strings.SplitSeq("wait 0s; match t ann; accept ann; start ann; drive 5000 10m", ";") {
		c.step(strings.Fields(step))
		c.settle()
	}
	complete := c.act(dispatch.Complete, "t", "ann", nil)
	complete.Bill = complete.Judge(c.trip("t"), c.evidence())
	c.step([]string{"extra", "250"})
	if code := codeOf(c.apply("t", dispatch.Command{Act: complete}).Refusal); code != dispatch.StaleBill {
		t.Fatalf("got %q", code)
	}
	if c.step([]string{"complete", "ann"}); itemsOf(c.trip("t").Fare) != "agreed_price 900, extra:tolls 250" {
		t.Errorf("got %s", itemsOf(c.trip("t").Fare))
	}
}
