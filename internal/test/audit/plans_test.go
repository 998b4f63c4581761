package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
)

// served is a trip of ann's, with the times of its offer, its start and its end.
func served(id string, kind client.TripKind, seats, offeredMs, startedMs, endedMs int) client.Trip {
	s := newStory(id, id, 0).
		then(offeredMs, client.TripOffered, client.BySystem, "ann", "").
		then(offeredMs+5, client.TripAccepted, client.ByDriver, "ann", "").
		then(startedMs, client.TripInProgress, client.ByDriver, "ann", "").
		then(endedMs, client.TripCompleted, client.ByDriver, "ann", "")
	s.Kind, s.Seats = kind, seats
	return s.final()
}

func findings(run check, h *History) (text string) {
	run(index(h), func(format string, args ...any) { text += fmt.Sprintf(format, args...) })
	return text
}

func TestWhichTripsGoTogether(t *testing.T) {
	const plain, pool, order = client.KindRide, client.KindPool, client.KindDelivery
	first := func(kind client.TripKind, seats int) client.Trip { return served("a", kind, seats, 10, 100, 200) }
	// The second trip rides with the first, or follows it. "+a" is a pickup, and "-a" a drop-off.
	const along, after = "+a +b -a -b", "-a +b -b"
	second := func(kind client.TripKind, seats int, plan string) client.Trip {
		if plan == after {
			return served("b", kind, seats, 150, 200, 300)
		}
		return served("b", kind, seats, 120, 150, 300)
	}
	for _, c := range []struct {
		a     client.Trip
		kind  client.TripKind
		seats int
		plan  string
		want  string
	}{
		{first(pool, 2), pool, 2, along, ""},
		{first(pool, 3), pool, 3, after, ""},
		{first(order, 1), order, 1, along, ""},
		{first(plain, 4), plain, 4, after, ""},
		{first(pool, 2), pool, 3, along, "5 of 4 seats"},
		{first(plain, 1), plain, 1, along, "a plain ride shares"},
		{first(pool, 1), plain, 1, along, "a plain ride shares"},
		{first(pool, 1), order, 1, along, "orders mix"},
		{first(order, 1), plain, 1, after, "orders mix"},
	} {
		var shown client.Driver
		for _, stop := range strings.Fields(c.plan) {
			shown.Stops = append(shown.Stops, client.Stop{TripID: stop[1:], Type: map[byte]client.StopType{'+': client.StopPickup, '-': client.StopDropoff}[stop[0]]})
		}
		h := &History{Trips: []client.Trip{c.a, second(c.kind, c.seats, c.plan)}, Calls: []Call{driverCall(160, Heartbeat, shown)}}
		for _, got := range []string{findings(checkBookings, h), findings(checkPlans, h)} {
			if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("%s of %d, %s of %d, %s: got %q, want %q", c.a.Kind, c.a.Seats, c.kind, c.seats, c.plan, got, c.want)
			}
		}
	}
}

func TestTripsThatComeTooSoon(t *testing.T) {
	for want, trips := range map[string][]client.Trip{
		"two offers":          {served("a", client.KindPool, 1, 10, 100, 200), served("b", client.KindPool, 1, 12, 100, 200)},
		"a plain ride shares": {served("a", client.KindRide, 1, 10, 100, 200), served("b", client.KindRide, 1, 50, 200, 300)},
	} {
		if got := findings(checkBookings, &History{Trips: trips}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestADriverEndsOnlyANoShowOrAnOrder(t *testing.T) {
	for _, c := range []struct {
		kind   client.TripKind
		from   client.TripStatus
		reason string
		legal  bool
	}{
		{client.KindRide, client.TripArrived, client.ReasonNoShow, true},
		{client.KindDelivery, client.TripInProgress, "nobody_home", true},
		{client.KindRide, client.TripInProgress, "nobody_home", false},
		{client.KindRide, client.TripInProgress, client.ReasonNoShow, false},
		{client.KindDelivery, client.TripArrived, "closed", false},
	} {
		s := newStory("a", "a", 0).then(1, client.TripOffered, client.BySystem, "ann", "").then(2, client.TripAccepted, client.ByDriver, "ann", "").
			then(3, c.from, client.ByDriver, "ann", "").then(4, client.TripCancelled, client.ByDriver, "ann", c.reason)
		s.Kind = c.kind
		if got := findings(checkChanges, &History{Trips: []client.Trip{s.final()}}); (got == "") != c.legal {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
