package audit

import (
	"testing"

	"github.com/hailring/hailring/client"
)

func TestEachFaultInAPriceIsFound(t *testing.T) {
	locked := func(spoil func(*History, *client.Trip)) func(*History) {
		return func(h *History) {
			for i, c := range h.Calls {
				if c.Op == Request {
					h.Calls[i].Quote = &client.Fare{Total: fareTotal, Surge: 1.5}
				}
			}
			trip := &h.Trips[0]
			trip.Quote = &client.Fare{Total: fareTotal, Surge: 1.5, Fixed: true}
			trip.Fare = &client.Fare{Total: fareTotal, Surge: 1.5, Fixed: true, Basis: "quote"}
			spoil(h, trip)
		}
	}
	for name, spoil := range map[string]func(*History, *client.Trip){
		"":                       func(*History, *client.Trip) {},
		"the quote has changed":  func(_ *History, trip *client.Trip) { trip.Quote.Total++ },
		"the lock is lost":       func(_ *History, trip *client.Trip) { trip.Quote.Fixed = false },
		"another fare is billed": func(_ *History, trip *client.Trip) { trip.Fare.Total, trip.Fare.Fixed = 1, false },
		"another surge is paid":  func(_ *History, trip *client.Trip) { trip.Fare.Surge = 1.6 },
		"a new route is locked":  func(_ *History, trip *client.Trip) { trip.Edits = []client.Edit{{Fields: []string{"dropoff"}}} },
		"a retry has expired": func(h *History, _ *client.Trip) {
			for _, c := range h.Calls {
				if c.Op == Request && c.Succeeded() {
					c.Trip, c.Invoked = nil, c.Returned+ms
					h.Calls = append(h.Calls, refused(c, 409, "quote_expired"))
				}
			}
		},
	} {
		h := clean()
		h.Trips = h.Trips[:1]
		locked(spoil)(h)
		if found := findings(checkPrices, h); (found == "") != (name == "") {
			t.Errorf("%q gives %q", name, found)
		}
	}
}
