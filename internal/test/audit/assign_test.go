package audit

import (
	"slices"
	"testing"

	"github.com/hailring/hailring/client"
)

// moved goes from cat to dan and back, so cat accepts it twice.
var moved = newStory("moved", "rob", 5).
	then(100, client.TripOffered, client.BySystem, "cat", "").
	then(205, client.TripAccepted, client.ByDriver, "cat", "").
	then(305, client.TripSearching, client.BySystem, "cat", client.ReasonReassigned).
	then(305, client.TripOffered, client.ByOperator, "dan", "there").
	then(405, client.TripSearching, client.BySystem, "dan", client.ReasonReassigned).
	then(405, client.TripOffered, client.ByOperator, "cat", "back").
	then(505, client.TripAccepted, client.ByDriver, "cat", "").
	then(605, client.TripCancelled, client.ByRider, "cat", "")

func assignCall(atMs int, driverID, key string, version int) Call {
	c := keyed(moved.call(atMs, Assign, driverID, version), key)
	c.By = client.ByOperator
	return c
}

func withMove(there Call, more ...Call) func(*History) {
	return withTrip(moved, append(more, moved.call(0, Request, "", 1), moved.call(200, Accept, "cat", 3), there,
		assignCall(400, "cat", "back", 0), moved.call(500, Accept, "cat", 8), moved.call(600, Cancel, "", 9))...)
}

// withHail has a driver take a hail for 100 ms, whose reply is lost, and an operator cancel it.
func withHail(driverID string, atMs int, spoil func(Call) Call) func(*History) {
	s := (&story{ID: "hail", RiderID: "k", Kind: client.KindRide, Seats: 1, Hailed: true}).
		then(atMs+5, client.TripInProgress, client.ByDriver, driverID, "").then(atMs+105, client.TripCancelled, client.ByOperator, driverID, "")
	hail, cancel := keyed(s.call(atMs, Hail, driverID, 0), "k"), s.call(atMs+100, Cancel, "", 2)
	hail.By, hail.TripID, cancel.By = "", "", client.ByOperator
	return withTrip(s, spoil(hail), cancel)
}

func TestMovesAndHailsAreChecked(t *testing.T) {
	there, asItIs := assignCall(300, "dan", "there", 5), func(c Call) Call { return c }
	h := clean()
	withMove(there, assignCall(250, "cat", "same", 3), refused(assignCall(270, "eve", "no", 0), 409, "driver_busy"))(h)
	withHail("ann", 750, asItIs)(h)
	if v := Check(h); !v.Passed() {
		t.Error(v)
	}

	dropped := *moved
	dropped.History = slices.Concat(moved.History[:4], []client.Change{{Status: client.TripUnmatched, By: client.BySystem}})
	expectViolations(t, []violation{
		{"a refused move takes effect", "not linearizable,bad assign", withMove(refused(assignCall(300, "dan", "there", 0), 409, "driver_busy"))},
		{"a move goes to another driver", "bad assign", withMove(assignCall(300, "eve", "there", 0))},
		{"an acknowledged move does nothing", "bad assign", withMove(there, assignCall(250, "eve", "lost", 3))},
		{"a read misses a move", "not linearizable", withMove(there, moved.call(350, Read, "", 3))},
		{"a driver is released with no other held", "illegal change", withTrip(&dropped, moved.call(0, Request, "", 1), moved.call(200, Accept, "cat", 3))},
		{"a hail beside an offer", "double booking", withHail("bob", 50, asItIs)},
		{"a refused hail makes a trip", "idempotency", withHail("ann", 750, func(c Call) Call { return refused(c, 409, "driver_busy") })},
	})
}
