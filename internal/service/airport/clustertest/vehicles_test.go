package clustertest

import (
	"testing"

	"github.com/hailring/hailring/client"
)

func TestACarThatDoesNotFitIsPassedOverAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	f := newField(t, 1)
	f.draw(box("lhr", 0.1, 0.2))
	must(f.api.PutVehicle(f.Context(), "van", client.VehicleUpdate{Seats: 6}))(f)
	must(f.api.PutVehicle(f.Context(), "lift", client.VehicleUpdate{Seats: 4, Tags: []string{"ramp"}}))(f)
	queue := ""
	for _, d := range []struct{ id, vehicleID string }{{"ann", ""}, {"bea", "van"}, {"cal", "lift"}, {"dan", ""}} {
		must(f.api.UpdateDriver(f.Context(), d.id, client.DriverUpdate{Status: client.DriverAvailable, VehicleID: d.vehicleID}))(f)
		f.park(d.id, 0.19)
		queue += " " + d.id
		f.awaitQueue("lhr", queue[1:])
	}
	// Nearer, and fit for both trips, but in no queue.
	must(f.api.PutVehicle(f.Context(), "bus", client.VehicleUpdate{Seats: 9, Tags: []string{"ramp"}}))(f)
	must(f.api.UpdateDriver(f.Context(), "eve", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "bus"}))(f)
	f.park("eve", 0.099)

	for driverID, request := range map[string]client.TripRequest{"bea": {Seats: 5}, "cal": {Requires: []string{"ramp"}}} {
		request.RiderID, request.Pickup, request.Dropoff = "for "+driverID, client.Point{Lat: 51, Lng: 0.101}, client.Point{Lat: 52, Lng: 1}
		id := must(f.api.RequestTrip(f.Context(), request))(f).ID
		must(f.api.Accept(f.Context(), id, f.wantOffer(id, driverID)))(f)
	}
	f.awaitQueue("lhr", "ann dan")
}
