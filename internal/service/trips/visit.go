package trips

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// maxPhotoBytes bounds one reference to a photo.
const maxPhotoBytes = 512

// Visit marks a stop as done or failed, and returns the trip. It waits, briefly, until the
// driver's home has heard. The key is the client's optional Idempotency-Key.
func (s *Service) Visit(ctx context.Context, key string, v dispatch.Visit) (View, error) {
	_, err := s.parse(v.TripID)
	if err == nil && v.Mark.Failed && strings.TrimSpace(v.Mark.Reason) == "" {
		err = fault.InvalidField("reason must say why the hand-over failed")
	}
	err = cmp.Or(err, checkID("driver_id", v.DriverID), checkText("reason", v.Mark.Reason, maxReasonBytes), checkProof(v.Mark.Proof), checkKey(key),
		s.config.Machines.Require(dispatch.Version2, "marking a stop"))
	v.Token, v.Call = partition.TokenFor(key, "visit", v.DriverID, strconv.Itoa(v.StopID), strconv.FormatBool(v.Mark.Failed)), randomToken()
	for err == nil {
		var result dispatch.Result
		switch result, err = onceLanded(ctx, s, s.visit, v.TripID, v); {
		case err != nil:
		case result.Refusal == nil:
			return s.view(ctx, result.Trip), nil
		case result.Refusal.Code != dispatch.StaleBill:
			err = refused(result.Refusal)
		}
	}
	return View{}, err
}

// serveVisit quotes the way back, if a parcel is to take it.
func (s *Service) serveVisit(ctx context.Context, l leader, v dispatch.Visit) (dispatch.Result, error) {
	if t := l.OpenTrip(v.TripID); t != nil && v.TurnsBack(t) {
		if v.TripVersion = t.Version; t.Terms != nil {
			if err := s.config.Pricing.AwaitLoaded(ctx); err != nil {
				return dispatch.Result{}, err
			}
			v.Terms = s.config.Pricing.Rerouted(t.Terms.Unlocked(), t.TurnedBack(), s.config.Host.Now())
		}
	}
	result, err := l.propose(ctx, dispatch.Command{Visit: &v})
	if err == nil && result.Refusal == nil {
		l.AwaitDelivery(l.waitCtx, s.home(v.DriverID))
	}
	return result, err
}

func checkProof(p *dispatch.Proof) error {
	for i := 0; p != nil && i < len(p.Photos); i++ {
		if p.Photos[i] == "" || len(p.Photos[i]) > maxPhotoBytes {
			return fault.InvalidField("proof.photos[%d] must be 1 to %d bytes", i, maxPhotoBytes)
		}
	}
	return nil
}
