package api

import (
	"context"
	"fmt"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type stopInput[Body any] struct {
	ID     string `path:"id" doc:"The trip's id."`
	StopID int    `path:"stop_id" minimum:"1" doc:"The stop's id."`
	Key    string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry succeeds even if the trip has moved on."`
	Body   Body
}

func (s *server) addStopRoutes() {
	const path, tag = "POST /v1/trips/{id}/stops/{stop_id}/", "Trips"
	add(s, rest.Route{Pattern: path + "done", ID: "completeStop", Allow: rest.Drivers, Tag: tag, Summary: "Mark a stop as done"}, handler.completeStop)
	add(s, rest.Route{Pattern: path + "fail", ID: "failStop", Allow: rest.Drivers, Tag: tag,
		Summary: "Mark a stop as failed, and perhaps take its parcel back"}, handler.failStop)
}

func (h handler) completeStop(ctx context.Context, in *stopInput[client.StopVisit]) (*client.Trip, error) {
	proof, pin := proofOf(in.Body.Proof)
	return h.visit(ctx, in.Key, dispatch.Visit{TripID: in.ID, DriverID: in.Body.DriverID, StopID: in.StopID, Mark: dispatch.Mark{Proof: proof}, PIN: pin})
}

func (h handler) failStop(ctx context.Context, in *stopInput[client.StopFailure]) (*client.Trip, error) {
	mark := dispatch.Mark{Failed: true, Reason: in.Body.Reason, Returned: in.Body.Return}
	mark.Proof, _ = proofOf(in.Body.Proof)
	return h.visit(ctx, in.Key, dispatch.Visit{TripID: in.ID, DriverID: in.Body.DriverID, StopID: in.StopID, Mark: mark})
}

func (h handler) visit(ctx context.Context, key string, v dispatch.Visit) (*client.Trip, error) {
	if err := h.ownAction(ctx, trips.Action{TripID: v.TripID, By: dispatch.ByDriver, DriverID: v.DriverID}); err != nil {
		return nil, err
	}
	return forDriver(h.tripReply(h.Trips.Visit(ctx, key, v)))
}

// proofOf gives what is kept of a proof, and the PIN, which is only checked.
func proofOf(p *client.Proof) (kept *dispatch.Proof, pin string) {
	if p == nil {
		return nil, ""
	}
	if p.Recipient != "" || len(p.Photos) > 0 {
		kept = &dispatch.Proof{Recipient: p.Recipient, Photos: p.Photos}
	}
	return kept, p.PIN
}

func stopsOf(stops []client.TripStop) (vias []dispatch.Via, _ error) {
	for i, s := range stops {
		if p := input.CheckPoint(fmt.Sprintf("stops[%d]", i), s.Point); p != nil {
			return nil, p
		}
		vias = append(vias, dispatch.Via{ID: s.ID, Point: pointOf(s.Point), Place: placeOf(s.Point), Contact: contactOf(s.Contact), PIN: s.PIN})
	}
	return vias, nil
}

// showStops leaves out the PINs.
func showStops(vias []dispatch.Via) (stops []client.TripStop) {
	for _, v := range vias {
		stop := client.TripStop{
			ID: v.ID, Point: showPlace(v.Point, v.Place), Contact: showContact(v.Contact), PINRequired: v.PIN != "", Status: client.StopPending,
		}
		if m := v.Mark; m != nil {
			stop.Status, stop.Time, stop.Version, stop.Proof = client.StopDone, showTime(m.At), m.Version, showProof(m.Proof)
			if m.Failed {
				stop.Status, stop.Reason, stop.Returned = client.StopFailed, m.Reason, m.Returned
			}
		}
		stops = append(stops, stop)
	}
	return stops
}

func showProof(p *dispatch.Proof) *client.Proof {
	if p == nil {
		return nil
	}
	return &client.Proof{Recipient: p.Recipient, Photos: p.Photos}
}
