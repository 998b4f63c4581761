package trips

import (
	"cmp"
	"context"

	"github.com/hailring/hailring/dispatch"
)

// Hail starts a metered trip where the driver's car is. The request gives the seats, and may name
// the rider and the way to pay. The same driver's same key gives the same trip.
func (s *Service) Hail(ctx context.Context, driverID, key, actor string, request dispatch.Request) (View, error) {
	now := s.config.Host.Now()
	request = normalized(request)
	named := request
	named.RiderID = cmp.Or(named.RiderID, "unknown")
	err := cmp.Or(checkID("driver id", driverID), checkRequest(named, now), checkKey(key), s.config.Machines.Require(dispatch.Version2, "a street hail"))
	if err != nil {
		return View{}, err
	}
	d, err := s.config.Locate(ctx, driverID) // it fails if this node's clock is wrong
	if err != nil {
		return View{}, err
	}
	// Only the home can refuse, since this may be the retry of a hail that it took.
	hail := dispatch.Hail{DriverID: driverID, Actor: actor, Unfit: d.Unreachable()}
	if d.Location != nil {
		request.Pickup, request.Dropoff = d.Location.Point, d.Location.Point
	}
	terms, needed, err := s.terms(request, now)
	if err != nil {
		return View{}, err
	}
	city, shard := s.config.CityAndShard(request.Pickup)
	id := s.newID(now, shard, driverID)
	hail.Book = dispatch.Book{
		TripID: id.String(), Key: cmp.Or(key, id.String()), Request: request, City: city, Terms: terms, NeedsTerms: needed, Call: randomToken(),
	}
	if hail.Book.DefaultCard, err = s.defaultCard(ctx, request.Card, request.RiderID); err != nil {
		return View{}, err
	}
	made, err := s.hail.Call(ctx, id.Home, hail)
	switch {
	case err != nil:
		return View{}, err
	case made.Trip == nil:
		return s.Get(ctx, made.TripID)
	}
	return s.view(ctx, made.Trip), nil
}

func (s *Service) serveHail(ctx context.Context, home leader, h dispatch.Hail) (booking, error) {
	if err := s.bar(ctx, &h.Unfit, h.Book.Request.RiderID, h.DriverID); err != nil {
		return booking{}, err
	}
	return s.makeTrip(ctx, home, h.Book.TripID, dispatch.Command{Hail: &h})
}
