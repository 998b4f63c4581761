package console_test

import (
	"errors"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
)

func (d desk) find(text, want string) {
	d.t.Helper()
	d.Fill("#find-text", text)
	d.Press("#find-text")
	d.awaitValue("#people-text", text)
	d.AwaitText("#list a.row", want)
	d.Press("#list a.row")
}

func (d desk) dealWithPeople() {
	ctx, trip := d.t.Context(), d.finish(plainRide)
	driverID := string(trip.DriverID)
	must(d.api.PutProfile(ctx, client.ByDriver, driverID, client.ProfileUpdate{Name: new("José Müller"), Metadata: map[string]string{"badge": markup}}))
	must(d.api.PutVehicle(ctx, "van-7", client.VehicleUpdate{Seats: 6, Plate: "AB12 CDE"}))
	must(d.api.UpdateDriver(ctx, driverID, client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "van-7"}))
	app := d.as(auth.Driver, driverID)
	wantApp := func(status int) {
		d.t.Helper()
		got := http.StatusOK
		if _, err := app.Driver(ctx, driverID); err != nil {
			problem, _ := errors.AsType[*client.Problem](err)
			got = problem.Status
		}
		if got != status {
			d.t.Errorf("the driver's app gets %d, want %d", got, status)
		}
	}
	act := func(key, outcome string) {
		d.t.Helper()
		d.Press(`#detail [data-key="` + key + `"]`)
		d.AwaitText("#confirm", driverID)
		d.confirm("", "")
		d.AwaitText("#toast", outcome)
	}

	d.find("ab12cde", "van-7")
	d.AwaitText("#detail", "Driver"+driverID)
	d.find("mull jose", "José Müller")
	d.AwaitText("#detail", "badge"+markup)
	d.AwaitText(`[data-section="the balance"]`, "The firm owes the driver$5.80")
	d.AwaitText(`#detail [data-section="the trips"]`, trip.RiderID)

	act("suspend", "José Müller is suspended")
	wantApp(http.StatusForbidden)
	act("lift", "no longer suspended")
	wantApp(http.StatusOK)
	act("revoke", "are revoked")
	wantApp(http.StatusUnauthorized)

	d.find(trip.RiderID, trip.RiderID) // who has no profile
	d.AwaitText("#detail h2", trip.RiderID)
	d.Press(`[data-key="erase"]`)
	d.Fill("#erase-id", "someone else")
	d.confirm("", "")
	d.AwaitText("#confirm-error", "That is not their id")
	d.Fill("#erase-id", trip.RiderID)
	d.confirm("", "")
	d.AwaitText("#detail .banner", "eras") // under way, or done
	if status := must(d.api.Erasure(ctx, client.ByRider, trip.RiderID, time.Minute)).Status; status != client.ErasureDone || d.trip(trip.ID).RiderID == trip.RiderID {
		d.t.Errorf("the erasure is %s, and the trip is %+v", status, d.trip(trip.ID))
	}
}
