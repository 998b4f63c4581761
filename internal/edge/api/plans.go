package api

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/service/trips"
)

type explainInput struct {
	ID string `path:"id" doc:"The trip's id."`
}

func (m member) explainTrip(ctx context.Context, in *explainInput) (*reply[client.Explanation], error) {
	candidates, err := m.Trips.Explain(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	var shown client.Explanation
	for _, c := range candidates {
		shown.Candidates = append(shown.Candidates, client.Candidate{DriverID: c.DriverID, EtaS: float64(c.EtaMs) / 1000, Outcome: c.Outcome})
	}
	return &reply[client.Explanation]{shown}, nil
}

func (m member) failTrip(ctx context.Context, in *actionInput[client.Failure]) (*reply[client.Trip], error) {
	return m.act(ctx, trips.Action{
		TripID: in.ID, Action: dispatch.Fail, DriverID: in.Body.DriverID, Reason: in.Body.Reason, PhoneAt: in.Body.Time, Key: in.Key,
	})
}

// showEstimates adds times to a driver's offer and stops.
func (m member) showEstimates(shown *client.Driver, d positions.Driver) {
	if d.Location == nil || shown.Offer == nil && len(shown.Stops) == 0 {
		return
	}
	car := travel.Driver{Record: d.Record, Point: d.Location.Point, NowMs: time.Now().UnixMilli(), Travel: travel.Travel(m.cluster.Settings())}
	for i, at := range car.Stops() {
		shown.Stops[i].Eta = showOptionalTime(at)
	}
	if offer := shown.Offer; offer != nil {
		estimate := car.Trip(offer.TripID)
		offer.PickupEta, offer.DropoffEta = showOptionalTime(estimate.PickupAt), showOptionalTime(estimate.DropoffAt)
	}
}

func showPromise(t *dispatch.Trip) *client.Promise {
	p := t.Attempt.Promise
	if t.DriverID == "" || p == (dispatch.Promise{}) {
		return nil
	}
	shown := &client.Promise{PickupBy: showOptionalTime(p.PickupBy), DropoffBy: showOptionalTime(p.DropoffBy)}
	if p.MaxOnBoardMs != 0 {
		shown.MaxOnBoardS = new(float64(p.MaxOnBoardMs) / 1000)
	}
	return shown
}

func showOptionalTime(unixMs int64) *time.Time {
	if unixMs == 0 {
		return nil
	}
	return new(showTime(unixMs))
}
