package clustertest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/test/remains"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestAnErasureAndADownloadCoverEveryRegion(t *testing.T) {
	t.Parallel()
	const rita, ann = "rita 7f3a?", "ann-91c2"
	f := newFederation(t)
	west, east, ctx := f.west, f.east, t.Context()
	f.join(t)
	f.awaitSync(t)
	testkit.Must(west.PutProfile(ctx, client.ByRider, rita, client.ProfileUpdate{Name: new("Rita Quill")}))(t)
	west.cancel(t, west.book(t, rita, at(1, -90_000)).ID)
	driver := phone{ann, east, at(1, 90_000)}
	driver.start(t)
	open := awaitOffer(t, east, east.book(t, rita, driver.at).ID, driver)
	f.awaitSync(t)

	own := west.as(auth.Rider, rita)
	body := testkit.Must(own.PersonalData(ctx, client.ByRider, rita))(t)
	defer body.Close()
	var data client.PersonalData
	if err := json.NewDecoder(body).Decode(&data); err != nil || len(data.Records) != 3 || data.Records[1].Region != "west" || data.Records[2].Trip.ID != open.ID {
		t.Errorf("the download is %+v, %v", data, err)
	}
	shift := testkit.Must(west.PersonalData(ctx, client.ByDriver, ann))(t)
	defer shift.Close()
	if text := string(testkit.Must(io.ReadAll(shift))(t)); strings.Count(text, `"driver":{`) != 1 || !strings.Contains(text, `{"region":"east","driver":{`) {
		t.Errorf("the driver's download is %s", text)
	}

	// The driver is suspended during the ride, and their phone talks to the other region.
	annsPhone, action, fix := west.as(auth.Driver, ann), client.DriverAction{DriverID: ann}, client.Fix{Lat: driver.at.Lat, Lng: driver.at.Lng}
	testkit.Must(annsPhone.Accept(ctx, open.ID, action))(t)
	testkit.Await(t, "the ride", func() bool { return testkit.Must(driver.report(ctx))(t).Status == client.DriverOnTrip })
	for _, suspended := range []bool{true, false} {
		testkit.Must(west.PatchProfile(ctx, client.ByDriver, ann, client.ProfileUpdate{Suspended: &suspended}))(t)
		testkit.Must(annsPhone.Heartbeat(ctx, ann, fix))(t)
	}

	f.cut(t)
	_, err := west.once().PersonalData(ctx, client.ByRider, rita)
	wantProblem(t, "a download during a cut", err, http.StatusServiceUnavailable, "east")
	people := map[client.Party]string{client.ByRider: rita, client.ByDriver: ann}
	for role, id := range people {
		testkit.Must(west.Erase(ctx, role, id, 0))(t)
	}
	awaitParts := func(want ...client.ErasureStatus) {
		for role, id := range people {
			testkit.Await(t, "the regions' parts", func() bool {
				e, err := west.Erasure(ctx, role, id, 0)
				return err == nil && e.Status == want[1] && slices.EqualFunc(e.Regions, want, func(r client.RegionErasure, s client.ErasureStatus) bool { return r.Status == s })
			})
		}
	}
	awaitParts(client.ErasureDone, client.ErasurePending)
	_, err = own.Profile(ctx, client.ByRider, rita)
	wantProblem(t, "the erased rider's token", err, http.StatusUnauthorized, "revoked")
	f.mend(t)
	awaitParts(client.ErasureDone, client.ErasureDeferred)
	testkit.Must(annsPhone.Heartbeat(ctx, ann, fix))(t)
	testkit.Must(annsPhone.Arrive(ctx, open.ID, action))(t)
	testkit.Must(own.Trip(ctx, open.ID))(t)
	east.cancel(t, open.ID)
	for role, id := range people {
		if e := testkit.Must(west.Erasure(ctx, role, id, time.Minute))(t); e.Status != client.ErasureDone {
			t.Fatalf("the erasure is %+v", e)
		}
	}
	_, err = own.Trip(ctx, open.ID)
	wantProblem(t, "a read after the ride", err, http.StatusUnauthorized, "erasure")
	_, err = annsPhone.Heartbeat(ctx, ann, fix)
	wantProblem(t, "a heartbeat after the ride", err, http.StatusUnauthorized, "erasure")
	if f.awaitSync(t); f.home(t, ann) != "" {
		t.Errorf("a refused heartbeat has brought the driver back to %q", f.home(t, ann))
	}
	for _, r := range []*region{west, east} {
		testkit.Await(t, r.name+"'s files to be clean", func() bool {
			found, err := remains.Find(r.cluster.DataDir(0), rita, ann, "Rita Quill")
			return err == nil && len(found) == 0
		})
	}
	if driver.start(t); f.home(t, ann) != "east" {
		t.Errorf("the driver who has signed up again belongs to %q", f.home(t, ann))
	}
}
