package api_test

import (
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

func (s secured) testBooks(t *testing.T) {
	w, ctx := s.world(t), t.Context()
	car := w.park("cab", w.town)
	request := w.ride("clerk")
	request.Payment = client.OnCorporateAccount(w.id("acme"))
	id := testkit.Must(w.RequestTrip(ctx, request))(t).ID
	w.awaitTrip(id, client.TripOffered, car.DriverID)
	testkit.Must(w.Accept(ctx, id, car))(t)
	testkit.Must(w.Start(ctx, id, car))(t)
	testkit.Must(w.Complete(ctx, id, car))(t)

	s.curl(t, "rider:"+request.RiderID, "POST /v1/trips/"+id+"/tips", `{"amount":100}`).wantProblem(t, 403, "forbidden", "corporate account")
	testkit.Must(s.as(t, forOperator).Refund(ctx, id, client.Refund{Amount: 100, Reason: "late", DriverShare: true}))(t)

	own, driver := client.StatementQuery{Account: "driver:" + car.DriverID}, s.as(t, "driver:"+car.DriverID)
	if lines := testkit.Must(w.Statement(ctx, own))(t).Lines; len(lines) != 2 || lines[1].Actor != forOperator {
		t.Errorf("a backend sees %+v", lines)
	}
	wantHidden(t, "a driver's statement", testkit.Must(driver.Statement(ctx, own))(t), "olga")
	wantHidden(t, "a driver's file", string(testkit.Must(driver.StatementCSV(ctx, own))(t)), "olga")
	wantHidden(t, "a driver's ledger", testkit.Must(driver.LedgerPage(ctx, client.LedgerFilter{}, ""))(t), "olga")
	wantHidden(t, "a driver's receipt", testkit.Must(driver.Receipt(ctx, id))(t), "acme")
	wantHidden(t, "a rider's receipt", testkit.Must(s.as(t, "rider:"+request.RiderID).Receipt(ctx, id))(t), "commission")
}
