package audit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

const ms = time.Millisecond

// story is a trip and everything that happened to it.
type story client.Trip

func newStory(id, riderID string, atMs int) *story {
	s := &story{ID: id, RiderID: riderID, Kind: client.KindRide, Seats: 1, Dropoff: client.Point{Lat: 1, Lng: 1}}
	return s.then(atMs, client.TripSearching, client.ByRider, "", "")
}

func (s *story) then(atMs int, status client.TripStatus, by client.Party, driverID, reason string) *story {
	s.History = append(s.History, client.Change{Status: status, Time: time.UnixMilli(int64(atMs)), By: by, DriverID: driverID, Reason: reason})
	return s
}

func (s *story) at(version int) *client.Trip {
	trip := client.Trip(*s)
	trip.History = slices.Clone(s.History[:version])
	last := trip.History[version-1]
	trip.Version, trip.Status, trip.DriverID = int64(version), last.Status, client.Optional(last.DriverID)
	if trip.Payment.Status = client.PaymentNone; completed(trip) {
		trip.Fare = fareOf(fareTotal)
	}
	return &trip
}

func (s *story) final() client.Trip { return *s.at(len(s.History)) }

// call takes 10 ms. It shows the given version, or gets no answer if that is 0.
func (s *story) call(atMs int, op Op, driverID string, version int) Call {
	c := Call{Op: op, TripID: s.ID, DriverID: driverID, Invoked: time.Duration(atMs) * ms, Returned: time.Duration(atMs+10) * ms, Error: "timeout"}
	switch {
	case op == Request:
		c.TripID, c.Key, c.Request = "", "key", &client.TripRequest{RiderID: s.RiderID, Dropoff: s.Dropoff}
	case driverID != "":
		c.By = client.ByDriver
	case op == Cancel:
		c.By = client.ByRider
	}
	if version > 0 {
		c.Trip, c.Error = s.at(version), ""
	}
	return c
}

func refused(c Call, status int, code string) Call {
	c.Error, c.Problem = "", &client.Problem{Status: status, Code: code}
	return c
}

func keyed(c Call, key string) Call {
	c.Key = key
	return c
}

func driverCall(atMs int, op Op, shown client.Driver) Call {
	return Call{Op: op, DriverID: "ann", Key: string(op), Invoked: time.Duration(atMs) * ms, Returned: time.Duration(atMs+10) * ms, Driver: &shown}
}

// ride is offered to bob, who lets it expire, and then served by ann.
var ride = newStory("ride", "rita", 5).
	then(100, client.TripOffered, client.BySystem, "bob", "").
	then(200, client.TripSearching, client.BySystem, "bob", "offer_expired").
	then(300, client.TripOffered, client.BySystem, "ann", "").
	then(405, client.TripAccepted, client.ByDriver, "ann", "").
	then(550, client.TripInProgress, client.ByDriver, "ann", "").
	then(705, client.TripCompleted, client.ByDriver, "ann", "")

// clean has retries, refusals and a write that took effect after its caller gave up.
func clean() *History {
	available := client.Driver{ID: "ann", Status: client.DriverAvailable}
	h := &History{
		Events:   ride.events(),
		Duration: time.Second,
		Faults:   []Fault{{Kind: "kill"}},
		Trips:    []client.Trip{ride.final()},
		Drivers:  []FinalDriver{{Driver: available, Listed: true}},
		Calls: []Call{
			ride.call(0, Request, "", 0),
			ride.call(20, Request, "", 1),
			ride.call(110, Read, "", 2),
			refused(ride.call(190, Accept, "bob", 0), 409, "offer_expired"),
			ride.call(310, Read, "", 4),
			refused(ride.call(320, Accept, "bob", 0), 409, "wrong_driver"),
			keyed(ride.call(400, Accept, "ann", 5), "accept"),
			ride.call(402, Read, "", 4),
			refused(ride.call(450, Cancel, "", 0), 503, "unavailable"),
			ride.call(500, Start, "ann", 0),
			ride.call(520, Read, "", 5),
			ride.call(600, Read, "", 6),
			keyed(ride.call(620, Accept, "ann", 6), "accept"),
			refused(ride.call(640, Cancel, "", 0), 409, "wrong_state"),
			ride.call(700, Complete, "ann", 7),
			driverCall(800, GoOffline, client.Driver{Status: client.DriverOffline}),
			driverCall(900, GoOnline, available),
			driverCall(920, ReadDriver, available),
		},
	}
	bill(h)
	return h
}

func withCalls(calls ...Call) func(*History) {
	return func(h *History) { h.Calls = append(h.Calls, calls...) }
}

func withTrip(s *story, calls ...Call) func(*History) {
	return func(h *History) {
		h.Trips, h.Calls, h.Events = append(h.Trips, s.final()), append(h.Calls, calls...), append(h.Events, s.events()...)
	}
}

// rival is offered to ann and cancelled, at the given times by the nodes' clocks.
func rival(offeredMs, cancelledMs int) *story {
	return newStory("rival", "rob", 5).
		then(offeredMs, client.TripOffered, client.BySystem, "ann", "").
		then(cancelledMs, client.TripCancelled, client.ByRider, "ann", "")
}

func TestACleanHistoryPasses(t *testing.T) {
	h, next := clean(), rival(705, 750)
	withTrip(next, next.call(0, Request, "", 1), next.call(745, Cancel, "", 3))(h)
	data := testkit.Must(json.Marshal(h))(t)
	var kept History
	if err := json.Unmarshal(data, &kept); err != nil {
		t.Fatal(err)
	}
	const want = "seed 0: ok: 23 calls (5 with no verdict), 2 trips (1 completed, 0 beside another), longest stall 0.4 s\n" +
		"  billing: 12 ledger entries, 3 charges, 0 reviews, 10 events\n  faults: 1 kill"
	for _, history := range []*History{h, &kept} {
		if got := Check(history).String(); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

// Each violation must be found, and by the check that is meant for it.
func TestEachViolationIsFound(t *testing.T) {
	overlapping, backdated, other := rival(450, 600), rival(10, 20), newStory("other", "rob", 5)
	twin := newStory("twin", "rita", 25).then(900, client.TripUnmatched, client.BySystem, "", "")
	ended := newStory("other", "rob", 5).then(900, client.TripUnmatched, client.BySystem, "", "")
	revived := newStory("other", "rob", 5).then(8, client.TripUnmatched, client.BySystem, "", "").then(9, client.TripCancelled, client.ByRider, "", "")
	forked := newStory("ride", "rita", 5).then(100, client.TripOffered, client.BySystem, "eve", "")
	without := func(op Op) func(*History) {
		return func(h *History) { h.Calls = slices.DeleteFunc(h.Calls, func(c Call) bool { return c.Op == op }) }
	}

	expectViolations(t, []violation{
		{"a read misses an acknowledged write", "not linearizable", withCalls(ride.call(420, Read, "", 4))},
		{"a read misses an offer that another saw", "not linearizable", withCalls(ride.call(130, Read, "", 1))},
		{"a read shows a write not yet sent", "not linearizable", withCalls(ride.call(660, Read, "", 7))},
		{"a change that nobody asked for", "not linearizable", without(Start)},
		{"a refusal of what was allowed", "not linearizable", withCalls(refused(ride.call(660, Complete, "ann", 0), 409, "wrong_state"))},
		{"a new action succeeds out of turn", "not linearizable", withCalls(keyed(ride.call(660, Accept, "ann", 6), "new"))},
		{"a trip is not found", "bad answer,not linearizable", withCalls(refused(ride.call(50, Read, "", 0), 404, "trip_not_found"))},
		{"two drivers win one trip", "lost write,not linearizable", withCalls(ride.call(400, Accept, "bob", 5))},
		{"an acknowledged trip is gone", "lost write", withCalls(other.call(0, Request, "", 1))},
		{"a history is rewritten", "lost write", withCalls(forked.call(110, Read, "", 2))},
		{"going offline is forgotten", "lost shift", withCalls(driverCall(850, ReadDriver, client.Driver{Status: client.DriverAvailable}))},
		{"an ended trip changes", "illegal change", withTrip(revived, revived.call(0, Request, "", 1), revived.call(20, Cancel, "", 3))},
		{"a version has no history", "illegal change", func(h *History) { h.Trips[0].Version++ }},
		{"two histories share a driver", "double booking", withTrip(overlapping, overlapping.call(0, Request, "", 1), overlapping.call(595, Cancel, "", 3))},
		{"clients see two trips share a driver", "double booking", withTrip(backdated,
			backdated.call(0, Request, "", 2), backdated.call(500, Read, "", 2), backdated.call(595, Cancel, "", 3))},
		{"clients see that, whatever the clocks", "double booking", func(h *History) {
			h.WrongClocks = true
			withTrip(backdated, backdated.call(0, Request, "", 2), backdated.call(500, Read, "", 2), backdated.call(595, Cancel, "", 3))(h)
		}},
		{"a key makes a second trip, unseen", "idempotency", withTrip(twin)},
		{"a refused request makes a trip", "idempotency", withTrip(ended, refused(ended.call(0, Request, "", 0), 409, "too_many_open_rides"))},
		{"a trip never ends", "unsettled", withTrip(other, other.call(0, Request, "", 1))},
		{"a driver stays busy", "unsettled", func(h *History) { h.Drivers[0].Driver.Status = client.DriverOnTrip }},
		{"a hidden hold is left", "unsettled", func(h *History) { h.Drivers[0].Listed = false }},
		{"the drivers are not read", "unsettled", func(h *History) { h.Drivers = nil }},
		{"replicas end different", "bad replica", func(h *History) { h.Compared = []client.PartitionCheck{{Differing: []string{"c"}}} }},
		{"replicas differed", "bad replica", func(h *History) { h.Distrusted = map[int]client.Partition{0: {Differs: true}} }},
		{"a replica was halted", "bad replica", func(h *History) {
			h.Distrusted = map[int]client.Partition{0: {Halted: make([]client.HaltedReplica, 1)}}
		}},
		{"a 500", "bad answer", withCalls(refused(ride.call(50, Read, "", 0), 500, "internal"))},
		{"a 421 is not relayed", "bad answer", withCalls(refused(ride.call(50, Read, "", 0), 421, "other_region"))},
		{"a node exits", "incident", func(h *History) { h.Incidents = []string{"a node ended"} }},
		{"few trips are completed", "too little work", func(h *History) { h.Duration = time.Minute }},
		{"no fault is done", "too little work", func(h *History) { h.Faults = nil }},
	})
}

// violation spoils a clean history, and names the checks that must then fail.
type violation struct {
	name, checks string
	spoil        func(*History)
}

func expectViolations(t *testing.T, violations []violation) {
	for _, c := range violations {
		t.Run(c.name, func(t *testing.T) {
			h := clean()
			c.spoil(h)
			verdict := Check(h)
			var found []string
			for _, v := range verdict.Violations {
				found = append(found, v.Check)
			}
			if got := strings.Join(slices.Compact(found), ","); got != c.checks || verdict.Passed() {
				t.Errorf("want %s, got %s", c.checks, verdict)
			}
		})
	}
}

// Calls left open must not make the search explode, or a violation would show as a timeout.
func TestManyOpenCallsStayTractable(t *testing.T) {
	h := clean()
	for i := range 2000 {
		h.Calls = append(h.Calls, ride.call(i%400, []Op{Accept, Start, Complete, Decline}[i%4], "ann", 0))
	}
	h.Calls = append(h.Calls, ride.call(720, Read, "", 6))
	if v := Check(h); len(v.Violations) != 1 || !strings.HasPrefix(v.Violations[0].Detail, "no order") {
		t.Error(v)
	}
}
