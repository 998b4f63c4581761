package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type extraInput struct {
	ID   string `path:"id" doc:"The trip's id."`
	Name string `path:"name" maxLength:"64" doc:"One of the trip's extras."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry succeeds even if the trip has ended, and cannot undo a later amount."`
	Body client.ExtraAmount
}

func (s *server) addExtraRoute() {
	add(s, rest.Route{Pattern: "PUT /v1/trips/{id}/extras/{name}", ID: "setExtra", Allow: rest.Drivers, Tag: "Trips",
		Summary: "Say what an extra, such as tolls, comes to"}, handler.setExtra)
}

func (h handler) setExtra(ctx context.Context, in *extraInput) (*client.Trip, error) {
	if err := h.ownAction(ctx, trips.Action{TripID: in.ID, By: dispatch.ByDriver, DriverID: in.Body.DriverID}); err != nil {
		return nil, err
	}
	set := dispatch.SetExtra{TripID: in.ID, DriverID: in.Body.DriverID, Name: in.Name, Amount: in.Body.Amount}
	return forDriver(h.tripReply(h.Trips.SetExtra(ctx, in.Key, set)))
}

func showExtras(shown *client.Trip, t *dispatch.Trip) {
	for _, e := range t.AllowedExtras() {
		shown.Extras = append(shown.Extras, client.TripExtra{Name: e.Name, Amount: t.ExtraAmount(e.Name), Max: e.Max, Step: e.Step})
	}
	for _, e := range t.Extras {
		shown.ExtraChanges = append(shown.ExtraChanges, client.ExtraChange{Name: e.Name, Amount: e.Amount, Version: e.Version, Time: showTime(e.At)})
	}
	shown.WaitedS = t.WaitedMs / 1000
}
