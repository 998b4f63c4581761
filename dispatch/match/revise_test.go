package match

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

func TestARunHasItsCarToItself(t *testing.T) {
	run := request("run", dispatch.Delivery, 10, 100, func(r *Request) { r.Stops = []geo.Point{road(400)} })
	order, far := request("order", dispatch.Delivery, 10, 100), carrying(dispatch.Delivery, 500, 1, 0)
	assign := func(r Request, c Car) []Assignment {
		return Assign(Round{Now: noon, Requests: []Request{r}, Cars: []Car{c}}, DefaultOptions()).Assignments
	}
	via := Stop{TripID: far.TripID, Type: dispatch.ViaStop, Kind: dispatch.Delivery, Point: road(300), Unshared: true}
	if len(assign(order, car("c", 0, far))) != 1 || len(assign(run, car("c", 0, far)))+len(assign(order, car("c", 0, via, far))) != 0 {
		t.Error("only orders with no stops should share")
	}
	chained := assign(run, car("c", 0, carrying(dispatch.Delivery, 10, 1, 0)))
	if len(chained) != 1 || chained[0].PickupIndex != 1 || (chained[0].DropoffAt-noon)/second != 700 {
		t.Errorf("after an order that is about to end, the run got %+v", chained)
	}
}

func TestReviseFindsTheBrokenPromise(t *testing.T) {
	own := func(to float64) Stop {
		return Stop{TripID: "own", Type: dispatch.DropoffStop, Kind: dispatch.Pool, Point: road(to), PickedUpAt: noon}
	}
	for _, tc := range []struct {
		withinS, lateS int64
		to             float64
	}{
		{withinS: 301, to: 250}, {withinS: 301, to: 300, lateS: 99}, {withinS: 100, to: 50}, {withinS: 100, to: 210, lateS: 20},
	} {
		other := carrying(dispatch.Pool, 200, 1, tc.withinS)
		got := Revise(DefaultOptions(), noon, car("c", 0, own(100.0001), other), []Stop{own(tc.to), other}, request("own", dispatch.Pool, 0, tc.to))
		if (got.LateMs+500)/second != tc.lateS || (got.Estimate.DropoffAt-noon)/second != int64(tc.to) || got.Promise.MaxOnBoardMs < int64(1400*tc.to)-1 {
			t.Errorf("%+v gave %+v", tc, got)
		}
	}
}
