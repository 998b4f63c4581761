package clustertest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// TestRoadsAtOneNode has steps that each build on the last.
func TestRoadsAtOneNode(t *testing.T) {
	c := testnode.Start(t, 1)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *client.Client)
	}{
		{"with no map", withNoMap}, {"loading", loading}, {"routes", routes}, {"matrix", matrix},
		{"quotes", quotes}, {"dispatch", dispatchByRoad}, {"limit", limitOfMaps},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, c.Client()) }) {
			break
		}
	}
}

func quote(t *testing.T, api *client.Client, from, to client.Point) client.Fare {
	t.Helper()
	return testkit.Must(api.Quote(t.Context(), client.QuoteRequest{Pickup: &from, Dropoff: &to}))(t)
}

func withNoMap(t *testing.T, api *client.Client) {
	testkit.Must(api.PutTariff(t.Context(), "default", client.Tariff{Currency: "NOK", TimeZone: "Europe/Oslo", PerKm: 1000}))(t)
	refusal(api.Route(t.Context(), oslo.crossing()))(t, 422, "no_map")
	refusal(0, api.DeleteMap(t.Context(), "oslo"))(t, 404, "map_not_found")
	if q := quote(t, api, oslo.at(500, 0), oslo.at(500, 200)); q.DistanceM != 260 || q.Measurement != (client.Measurement{}) {
		t.Errorf("got %+v", q)
	}
}

func loading(t *testing.T, api *client.Client) {
	ctx, file := t.Context(), oslo.file(3000)
	if m := testkit.Must(load(t, api, "oslo", file))(t); m.TimeZone != "Europe/Oslo" || !strings.Contains(m.Attribution, "OpenStreetMap") {
		t.Errorf("got %+v", m)
	}
	testkit.Must(api.PutFences(ctx, "cities", fmt.Appendf(nil, `{"type":"Feature","id":"lima","properties":{"radius_m":1000},`+
		`"geometry":{"type":"Point","coordinates":[%v,%v]}}`, lima.lng, lima.lat), client.FenceOptions{}))(t)
	testkit.Must(api.PutTariff(ctx, "lima", client.Tariff{Currency: "PEN", TimeZone: "America/Lima"}))(t)
	if m := testkit.Must(load(t, api, "lima", lima.file(1000)))(t); m.TimeZone != "America/Lima" {
		t.Errorf("got %+v", m)
	}
	before := testkit.Must(api.Maps(ctx))(t).Maps

	refusal(load(t, api, "oslo", nil))(t, 422, "empty")
	refusal(load(t, api, "oslo", file[:len(file)-20]))(t, 422, "cut")
	refusal(load(t, api, "oslo/speeds", file))(t, 422, "name must not contain")
	refusal(api.LoadMap(ctx, "oslo", bytes.NewReader(file), int64(len(file)), client.MapOptions{TimeZone: "Oslo"}))(t, 422, "time_zone")
	if after := testkit.Must(api.Maps(ctx))(t).Maps; len(after) != 2 || !slices.Equal(after, before) {
		t.Errorf("the maps went from %+v to %+v", before, after)
	}
}

func routes(t *testing.T, api *client.Client) {
	ctx := t.Context()
	wantCrossing(t, api, oslo, 3000)
	wantCrossing(t, api, lima, 1000)

	var want [][2]float64
	for eastM := 500.0; eastM <= 800; eastM += 100 {
		want = append(want, [2]float64{oslo.at(eastM, 0).Lng, oslo.at(eastM, 0).Lat})
	}
	along := client.RouteRequest{From: oslo.at(500, -20), To: oslo.at(800, -20), DepartAt: time.Now().AddDate(-9, 0, 0)}
	if route := testkit.Must(api.Route(ctx, along))(t); route.Map != "oslo" || route.DurationS <= 0 || !slices.Equal(route.Geometry.Coordinates, want) {
		t.Errorf("got %+v, want the line %v", route, want)
	}
	along.Heading = new(270.0)
	wantNear(t, "the drive of a car that is heading away", testkit.Must(api.Route(ctx, along))(t).DistanceM, 1300, 3)

	inTheWoods := client.RouteRequest{From: oslo.at(500, 0), To: oslo.at(500, -400)}
	refusal(api.Route(ctx, inTheWoods))(t, 422, "far_from_road: the end")
	refusal(api.Route(ctx, client.RouteRequest{From: inTheWoods.To, To: inTheWoods.From}))(t, 422, "far_from_road: the start")
	refusal(api.Route(ctx, client.RouteRequest{From: oslo.at(0, 0), To: lima.at(0, 0)}))(t, 422, "no_way")
	testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{MaxSnapM: new(450.0)}))(t)
	testkit.Must(api.Route(ctx, inTheWoods))(t)
}

func matrix(t *testing.T, api *client.Client) {
	points := []client.Point{oslo.at(250, 0), lima.at(2000, 200), oslo.at(0, 900), oslo.at(1234, 200), lima.at(40, 0)}
	from, to := points, points[1:]
	for i, row := range testkit.Must(api.Matrix(t.Context(), client.MatrixRequest{From: from, To: to}))(t).Legs {
		for j, leg := range row {
			route, err := api.Route(t.Context(), client.RouteRequest{From: from[i], To: to[j]})
			if leg.NoRoute != "" {
				refusal(route, err)(t, 422, leg.NoRoute)
				continue
			}
			wantNear(t, fmt.Sprint("the distance of leg ", i, j), *leg.DistanceM, route.DistanceM, 1)
			wantNear(t, fmt.Sprint("the time of leg ", i, j), *leg.DurationS, route.DurationS, 0.2)
		}
	}
	many := slices.Repeat(points[:1], 101)
	refusal(api.Matrix(t.Context(), client.MatrixRequest{From: many, To: many}))(t, 422, "at most 10000 pairs")
}

func quotes(t *testing.T, api *client.Client) {
	route := testkit.Must(api.Route(t.Context(), oslo.crossing()))(t)
	q := quote(t, api, oslo.crossing().From, oslo.crossing().To)
	wantNear(t, "the price", float64(q.Total), route.DistanceM, 1)
	wantNear(t, "the quoted time", q.DurationS, route.DurationS, 1)
	off := quote(t, api, oslo.at(500, 0), oslo.at(500, -1000))
	if q.MeasuredBy != "roads" || off.DistanceM != 1300 || off.Measurement != (client.Measurement{MeasuredBy: "great_circle", NoRoute: "far_from_road"}) {
		t.Errorf("on the map %+v, and off it %+v", q, off)
	}
}

// dispatchByRoad has thirty cars just across the river, one that is heading away, and one that is farther than all of them.
func dispatchByRoad(t *testing.T, api *client.Client) {
	ctx, pickup, dropoff, ann := t.Context(), oslo.at(1500, 0), oslo.at(2500, 200), oslo.at(800, 0)
	heartbeat := func(id string, p client.Point, heading *float64) client.Driver {
		return testkit.Must(api.Heartbeat(ctx, id, client.Fix{Lat: p.Lat, Lng: p.Lng, Heading: heading, SpeedMps: new(9.0)}))(t)
	}
	seconds := func(from, to client.Point) float64 {
		return testkit.Must(api.Route(ctx, client.RouteRequest{From: from, To: to}))(t).DurationS
	}
	for i := range 30 {
		heartbeat(fmt.Sprint("across", i), oslo.at(1400+float64(5*i), 200), nil)
	}
	heartbeat("leaving", oslo.at(1350, 0), new(270.0))
	heartbeat("ann", ann, nil)
	trip := testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Kind: client.KindPool, Pickup: pickup, Dropoff: dropoff}))(t)
	trip = testkit.Must(testnode.AwaitOffer(ctx, api, trip.ID, "ann", ann))(t)

	route := testkit.Must(api.TripRoute(ctx, trip.ID))(t)
	wantNear(t, "the trip's route", route.DistanceM, 2200, 3)
	wantNear(t, "its quote", trip.Quote.DistanceM, 2200, 3)
	wantNear(t, "its ride", trip.DropoffEta.Sub(*trip.PickupEta).Seconds(), route.DurationS, 1)
	wantNear(t, "its promise", *trip.Promise.MaxOnBoardS, 1.4*route.DurationS, 1)
	candidates := testkit.Must(api.Explain(ctx, trip.ID))(t).Candidates
	if first := candidates[0]; first.DriverID != "ann" || first.MeasuredBy != "roads" || candidates[len(candidates)-1].EtaS < seconds(oslo.at(1600, 200), pickup) {
		t.Errorf("explained as %+v", candidates)
	}
	wantNear(t, "the explained time", candidates[0].EtaS, seconds(ann, pickup), 1)

	// Ann is led astray, and her times follow the roads back.
	testkit.Must(api.Accept(ctx, trip.ID, client.DriverAction{DriverID: "ann"}))(t)
	before := time.Now()
	stops := heartbeat("ann", oslo.at(1500, 200), nil).Stops
	wantNear(t, "her time to the pickup", stops[0].Eta.Sub(before).Seconds(), seconds(oslo.at(1500, 200), pickup), time.Since(before).Seconds()+1)
}

func limitOfMaps(t *testing.T, api *client.Client) {
	for i := 2; i < roads.MaxMaps; i++ {
		testkit.Must(load(t, api, fmt.Sprint(i), lima.file(1000)))(t)
	}
	refusal(load(t, api, "another", lima.file(1000)))(t, 409, "too_many_maps")
	testkit.Must(load(t, api, "oslo", oslo.file(2000)))(t)
	wantCrossing(t, api, oslo, 2000)
}
