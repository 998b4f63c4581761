package api_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

// awaitSurge waits until every node quotes a factor from a point, or 0 for none.
func (w *world) awaitSurge(pickup client.Point, at time.Time, want float64) {
	w.Helper()
	for _, node := range w.nodes {
		eventually(w.T, fmt.Sprint("the surge is ", want), func() bool {
			return testkit.Must(node.Quote(w.Context(), client.QuoteRequest{Pickup: &pickup, Dropoff: new(w.north(2000)), PickupAt: at}))(w.T).Surge == want
		})
	}
}

func (w *world) surgeCells() []client.SurgeCell {
	return testkit.Must(w.nodes[0].Surge(w.Context(), client.Box{South: w.town.Lat - 0.4, West: w.town.Lng - 0.4, North: w.town.Lat + 0.4, East: w.town.Lng + 0.4}))(w.T).Cells
}

func operatorsSurge(w *world) {
	var now time.Time
	put := func(id string, o client.SurgeOverride) client.SurgeOverride {
		return testkit.Must(w.nodes[0].PutSurgeOverride(w.Context(), id, o))(w.T)
	}
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 104})
	w.curl("PUT /v1/fences/venues", fmt.Sprintf(`{"type": "Feature", "id": "arena", "properties": {"radius_m": 50},
		"geometry": {"type": "Point", "coordinates": [%v, %v]}}`, w.town.Lng, w.town.Lat)).want(w.T, 200)
	for body, detail := range map[string]string{
		`"zone": "arena", "factor": 2, "until": "2100-01-01T00:00:00Z"`: "zone must name a fence",
		`"zone": "a/b", "factor": 0.5, "until": "2100-01-01T00:00:00Z"`: "factor must be at least 1",
		`"zone": "a/b", "factor": 2, "until": "2001-01-01T00:00:00Z"`:   "until must be in the future",
		`"zone": "a/b", "factor": 2`:                                    "until is required",
	} {
		w.curl("PUT /v1/surge/overrides/bad", "{"+body+"}").wantProblem(w.T, 422, "invalid_field", detail)
	}
	hour := time.Now().Add(time.Hour)
	if o := put("match", client.SurgeOverride{Zone: "venues/arena", Factor: 3, Until: hour}); len(o.Warnings) != 1 || len(w.surgeCells()) > 0 {
		w.Errorf("with no surge in the tariff, got %+v and %+v", o, w.surgeCells())
	}
	w.awaitSurge(w.town, now, 0)

	tariff := client.Tariff{Base: 1000, BookingFee: 50, Surge: &client.SurgePolicy{Max: 2.5, Sensitivity: new(0.0)}}
	w.setTariff(client.DefaultTariff, tariff)
	put("concert", client.SurgeOverride{Zone: "venues/arena", Factor: 1.25, From: hour, Until: hour.Add(time.Hour)})
	w.awaitSurge(w.town, now, 2.5)
	w.awaitSurge(w.north(60), now, 0)
	w.awaitSurge(w.town, hour, 1.25)
	w.awaitSurge(w.town, hour.Add(time.Hour), 0)
	if cells := w.surgeCells(); len(cells) != 1 || cells[0].Factor != 2.5 || cells[0].South > w.town.Lat || cells[0].North < w.town.Lat {
		w.Errorf("the map has %+v", cells)
	}
	w.wantPrice("with no quote", w.book(w.ride("sam")).Quote, 1050, false)
	request, _ := w.quoted(w.ride("rita"))

	tariff.Base, tariff.Surge.RequireQuote = 2000, true
	w.setTariff(client.DefaultTariff, tariff)
	w.post(w.ride("tom")).wantProblem(w.T, 409, "quote_required", "2.5")
	later := w.book(client.TripRequest{PickupAt: hour.Add(2 * time.Hour)})
	w.curl("PATCH /v1/trips/"+later.ID, `{"pickup_at": null}`).wantProblem(w.T, 409, "quote_required", "2.5")

	put("storm", client.SurgeOverride{Zone: "venues/arena", Factor: 1, Until: hour})
	w.awaitSurge(w.town, now, 0)
	trip := w.book(request)
	w.wantPrice("with a quote", trip.Quote, 2550, true)
	w.wantPrice("on a new route", w.edit(trip.ID, client.TripEdit{Dropoff: new(w.north(900))}).Quote, 5050, false)

	for _, o := range testkit.Must(w.nodes[0].SurgeOverrides(w.Context()))(w.T).Overrides {
		if err := w.nodes[0].DeleteSurgeOverride(w.Context(), o.ID); err != nil {
			w.Error(err)
		}
	}
	w.curl("GET /v1/surge/overrides", "").want(w.T, 200, `{"overrides":[]}`)
	w.curl("DELETE /v1/surge/overrides/storm", "").wantProblem(w.T, 404, "override_not_found", "storm")
}

// Three places have riders who ask for a car that does not exist.
func measuredSurge(w *world) {
	crowd, served, lone := w.town, w.north(12_000), w.north(24_000)
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 105, Surge: &client.SurgePolicy{Max: 1.5, Sensitivity: new(10.0)}})
	for i := range 8 {
		testkit.Must(w.Heartbeat(w.Context(), w.id(fmt.Sprint("car", i)), fixAt(served)))(w.T)
	}
	for i := range 8 {
		for pickup, rider := range map[client.Point]string{served: fmt.Sprint("served", i), lone: "lone", crowd: fmt.Sprint("crowd", i)} {
			w.book(client.TripRequest{RiderID: w.id(rider), Pickup: pickup, Kind: client.KindDelivery, Requires: []string{"boat"}})
		}
	}
	w.awaitSurge(crowd, time.Time{}, 1.5)
	w.awaitSurge(crowd, time.Now().Add(time.Hour), 0)
	cells := w.surgeCells()
	if len(cells) < 5 || slices.ContainsFunc(cells, func(c client.SurgeCell) bool { return c.South > w.north(1500).Lat || c.Factor > 1.5 }) {
		w.Errorf("the map has %+v", cells)
	}
	w.curl("GET /metrics", "").want(w.T, 200, "hailring_surge_cells", "hailring_quotes_surged_total", `hailring_quotes_named_total{result="refused"}`)
	w.setTariff(client.DefaultTariff, client.Tariff{Base: 106})
	w.awaitSurge(crowd, time.Time{}, 0)
}
