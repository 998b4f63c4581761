package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testnode"
)

// town is one scenario's stretch of road, far from the others'. Places are
// metres north of its origin, and cars cover 5 m a second.
type town struct {
	*testing.T
	ctx    context.Context
	api    *client.Client
	nodes  []*client.Client // one each
	origin client.Point
	parked sync.Map          // metres, by driver
	names  map[string]string // riders, by trip
}

func TestOnRealNodes(t *testing.T) {
	cluster := testnode.Start(t, 3)
	cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0), MatchIntervalMs: new(50)})
	api, nodes := cluster.Client(), []*client.Client{cluster.Client(0), cluster.Client(1), cluster.Client(2)}
	var all sync.WaitGroup
	defer all.Wait()
	for i, scenario := range []struct {
		name string
		run  func(*town)
	}{{"pool", pool}, {"chain", chain}, {"delivery", delivery}, {"booking", booking}, {"explain", explain}, {"move_to", moveTo}, {"border", border}} {
		all.Go(func() {
			t.Run(scenario.name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				// Each origin is on the edge between two shards.
				w := &town{T: t, ctx: ctx, api: api, nodes: nodes, origin: client.Point{Lat: 45, Lng: 10.3 + float64(2*i)}, names: map[string]string{}}
				var beating sync.WaitGroup
				defer beating.Wait()
				defer cancel()
				beating.Go(w.beat)
				scenario.run(w)
			})
		})
	}
}

func (w *town) beat() {
	for ; w.ctx.Err() == nil; time.Sleep(time.Second) {
		w.parked.Range(func(id, metres any) bool {
			at := w.at(metres.(float64))
			_, _ = w.api.Heartbeat(w.ctx, id.(string), client.Fix{Lat: at.Lat, Lng: at.Lng}) // the next makes up for it
			return true
		})
	}
}

func (w *town) at(metres float64) client.Point {
	return client.Point{Lat: w.origin.Lat + metres/111_195, Lng: w.origin.Lng}
}

func (w *town) ok(_ any, err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *town) refused(code string, err error) {
	w.Helper()
	if p, ok := errors.AsType[*client.Problem](err); !ok || p.Code != code {
		w.Fatalf("got %v, want %s", err, code)
	}
}

func (w *town) until(what string, done func() bool) {
	w.Helper()
	for ; !done(); time.Sleep(20 * time.Millisecond) {
		if w.ctx.Err() != nil {
			w.Fatal("never saw ", what)
		}
	}
}

// park returns once every node finds the driver there, or at once for a busy one.
func (w *town) park(id string, metres float64) {
	w.parked.Store(id, metres)
	at := w.at(metres)
	for _, node := range w.nodes {
		w.until(id+" parked", func() bool {
			d, err := w.api.Heartbeat(w.ctx, id, client.Fix{Lat: at.Lat, Lng: at.Lng})
			near, _ := node.Nearby(w.ctx, client.NearbyQuery{Center: at, RadiusM: 1})
			return err == nil && (d.Status != client.DriverAvailable || len(near.Drivers) > 0)
		})
	}
}

func (w *town) request(rider string, from, to float64, r client.TripRequest) string {
	r.RiderID, r.Pickup, r.Dropoff = rider, w.at(from), w.at(to)
	trip, err := w.api.RequestTrip(w.ctx, r)
	w.ok(trip, err)
	w.names[trip.ID] = rider
	return trip.ID
}

func (w *town) offered(tripID, driverID string) client.Trip {
	w.Helper()
	trip, err := w.api.AwaitTrip(w.ctx, tripID, func(t client.Trip) bool { return t.Status == client.TripOffered })
	if err != nil || string(trip.DriverID) != driverID {
		w.Fatalf("want an offer to %s: %+v, %v", driverID, trip, err)
	}
	return trip
}

func (w *town) take(tripID, driverID string) client.Trip {
	w.Helper()
	trip := w.offered(tripID, driverID)
	w.ok(w.api.Accept(w.ctx, tripID, by(driverID)))
	return trip
}

func by(driverID string) client.DriverAction { return client.DriverAction{DriverID: driverID} }

func (w *town) driver(id string) client.Driver {
	d, err := w.api.Driver(w.ctx, id)
	w.ok(d, err)
	return d
}

func (w *town) stops(driverID, want string) {
	w.Helper()
	w.until("the stops "+want, func() bool {
		var got []string
		for _, s := range w.driver(driverID).Stops {
			got = append(got, fmt.Sprint(s.Type, " ", w.names[s.TripID]))
		}
		return strings.Join(got, ", ") == want
	})
}

func (w *town) explained(tripID, driverID, outcome string) (found client.Candidate) {
	w.Helper()
	w.until(driverID+" "+outcome, func() bool {
		e, err := w.api.Explain(w.ctx, tripID)
		w.ok(e, err)
		return slices.ContainsFunc(e.Candidates, func(c client.Candidate) bool {
			found = c
			return c.DriverID == driverID && c.Outcome == outcome
		})
	})
	return found
}

func (w *town) apart(from, to *time.Time, wantS float64) {
	w.Helper()
	if from == nil || to == nil || (to.Sub(*from)-time.Duration(wantS*float64(time.Second))).Abs() > time.Second {
		w.Errorf("want %g s from %v to %v", wantS, from, to)
	}
}

func pool(w *town) {
	w.park("pia", 0)
	a := w.request("a", 100, 5000, client.TripRequest{Kind: client.KindPool, Seats: 2})
	trip := w.take(a, "pia")
	w.apart(&trip.CreatedAt, trip.Promise.PickupBy, 480)
	if got := *trip.Promise.MaxOnBoardS; got < 1371 || got > 1373 {
		w.Errorf("promised %g s on board for a drive of 980 s", got)
	}
	b := w.request("b", 500, 4000, client.TripRequest{Kind: client.KindPool, Seats: 2})
	w.take(b, "pia")
	w.stops("pia", "pickup a, pickup b, dropoff b, dropoff a")

	c := w.request("c", 600, 3000, client.TripRequest{Kind: client.KindPool})
	w.explained(c, "pia", "too_few_seats")
	w.ok(w.api.Start(w.ctx, a, by("pia")))
	w.ok(w.api.Arrive(w.ctx, b, by("pia")))
	if trip, err := w.api.Cancel(w.ctx, b, client.Cancellation{By: client.ByDriver, DriverID: "pia", Reason: "No-Show "}); trip.Status != client.TripCancelled {
		w.Fatalf("a no-show is %s: %v", trip.Status, err)
	}
	w.take(c, "pia")
	w.stops("pia", "pickup c, dropoff c, dropoff a")
	w.explained(w.request("d", 700, -9000, client.TripRequest{Kind: client.KindPool}), "pia", "would_break_promise")
}

func chain(w *town) {
	w.park("cy", 0)
	a := w.request("first", 0, 3000, client.TripRequest{})
	w.take(a, "cy")
	w.ok(w.api.Start(w.ctx, a, by("cy")))
	b := w.request("next", 3100, 4100, client.TripRequest{})
	w.explained(b, "cy", "on_another_trip")

	w.park("cy", 2900)
	trip := w.offered(b, "cy")
	w.apart(trip.PickupEta, trip.DropoffEta, 200)
	d := w.driver("cy")
	w.apart(d.Stops[0].Eta, d.Offer.PickupEta, 20)
	w.ok(w.api.Accept(w.ctx, b, by("cy")))
	w.stops("cy", "dropoff first, pickup next, dropoff next")
	_, err := w.api.Start(w.ctx, b, by("cy"))
	w.refused("out_of_order", err)
	w.ok(w.api.Complete(w.ctx, a, by("cy")))
	w.stops("cy", "pickup next, dropoff next")
	w.ok(w.api.Start(w.ctx, b, by("cy")))
	w.stops("cy", "dropoff next")
}

func delivery(w *town) {
	w.park("dot", 0)
	ready := time.Now().Add(4 * time.Minute)
	late := w.request("later", 100, 3000, client.TripRequest{Kind: client.KindDelivery, ReadyAt: ready.Add(45 * time.Second)})
	w.explained(late, "dot", "too_early")
	w.ok(w.api.Cancel(w.ctx, late, client.Cancellation{By: client.ByRider}))

	a := w.request("soup", 1000, 3000, client.TripRequest{Kind: client.KindDelivery, ReadyAt: ready, DeliverBy: ready.Add(time.Hour)})
	trip := w.take(a, "dot")
	w.apart(trip.DeliverBy, trip.Promise.DropoffBy, 0)
	b := w.request("pie", 1100, 3500, client.TripRequest{Kind: client.KindDelivery, ReadyAt: ready})
	w.take(b, "dot")
	w.stops("dot", "pickup soup, pickup pie, dropoff soup, dropoff pie")

	w.ok(w.api.Start(w.ctx, a, by("dot")))
	_, err := w.api.Fail(w.ctx, a, client.Failure{DriverID: "dot", Reason: " "})
	w.refused("invalid_field", err)
	trip, err = w.api.Fail(w.ctx, a, client.Failure{DriverID: "dot", Reason: "nobody home"})
	if err != nil || trip.Status != client.TripCancelled || trip.History[len(trip.History)-1].Reason != "nobody home" {
		w.Fatalf("%+v, %v", trip, err)
	}
	w.ok(w.api.Start(w.ctx, b, by("dot")))
	w.park("dot", 3400)
	w.explained(w.request("walker", 3500, 4000, client.TripRequest{}), "dot", "on_another_trip")

	_, err = w.api.RequestTrip(w.ctx, client.TripRequest{RiderID: "r", Pickup: w.at(0), Dropoff: w.at(9), ReadyAt: ready})
	w.refused("invalid_field", err)
}

func booking(w *town) {
	w.park("bo", 0)
	at := time.Now().Add(20 * time.Minute)
	near := w.request("near", 100, 900, client.TripRequest{PickupAt: at})
	w.explained(near, "bo", "too_early")
	w.offered(w.request("far", 6000, 7000, client.TripRequest{PickupAt: at}), "bo")
	if trip, err := w.api.Trip(w.ctx, near); trip.Status != client.TripScheduled {
		w.Errorf("the near booking is %s: %v", trip.Status, err)
	}
}

func explain(w *town) {
	w.park("ed", 500)
	w.park("em", 1000)
	id := w.request("why", 0, 900, client.TripRequest{})
	w.offered(id, "ed")
	if c := w.explained(id, "ed", "chosen"); c.EtaS < 99 || c.EtaS > 101 {
		w.Errorf("500 m takes %g s", c.EtaS)
	}
	w.explained(id, "em", "better_driver_chosen")
	w.explained(w.request("ramp", 0, 900, client.TripRequest{Requires: []string{"ramp"}}), "em", "missing_tag")
	w.ok(w.api.Decline(w.ctx, id, by("ed")))
	w.offered(id, "em")
	w.ok(w.api.Cancel(w.ctx, id, client.Cancellation{By: client.ByRider}))
	w.explained(id, "em", "chosen")
}

// want leaves demand at a place that no car can meet.
func (w *town) want(metres float64) {
	for i := range 4 {
		w.request(fmt.Sprint(w.Name()[len("TestOnRealNodes/"):], metres, i), metres, metres+900, client.TripRequest{Seats: 9})
	}
}

func (w *town) isAt(to *client.Point, metres float64) bool {
	return to != nil && geo.DistanceM(geo.Point(to.Coordinates()), geo.Point(w.at(metres).Coordinates())) < 1
}

func moveTo(w *town) {
	w.park("mo", -2000)
	w.want(3000)
	w.until("a hint over the shard's edge", func() bool { return w.isAt(w.driver("mo").MoveTo, 3000) })
}

// Two partitions want one driver, who stands in the area of the first.
func border(w *town) {
	partitionAt := func(metres float64) int {
		place, err := w.api.Locate(w.ctx, w.at(metres))
		w.ok(place, err)
		return place.Partition
	}
	if partitionAt(4000) == partitionAt(-1000) {
		w.Fatal("both shards are in one partition: move this town")
	}
	w.want(4000)
	w.want(-1000)
	w.park("bea", 500)
	var to *client.Point
	w.until("a hint", func() bool { to = w.driver("bea").MoveTo; return to != nil })
	if !w.isAt(to, 4000) {
		w.Errorf("sent to %v", to)
	}
}
