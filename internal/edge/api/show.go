package api

import (
	"math"
	"strconv"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/trips"
)

// This file turns the services' records into what clients see.

func (m member) showDriver(d positions.Driver) client.Driver {
	shown := client.Driver{ID: d.ID, Status: client.DriverStatus(d.Record.Status()), Location: showFix(d.Location)}
	// A silent driver gets no offers, so is not available, unless the shift has only just begun.
	if shown.Status == client.DriverAvailable && d.Location == nil &&
		(d.Record == nil || time.Since(showTime(d.Record.ChangedAt)) > m.positionTTL()) {
		shown.Status = client.DriverOffline
	}
	shown.VehicleID = client.Optional(d.Record.VehicleID())
	if shown.Status == client.DriverAvailable {
		shown.MoveTo = (*client.Point)(d.MoveTo)
	}
	if offer := d.Record.Offer(); offer != nil {
		shown.Offer = &client.Offer{
			ID: offer.ID, TripID: offer.TripID, ExpiresAt: showTime(offer.ExpiresAt),
			Pickup: client.Point(offer.Pickup), Dropoff: client.Point(offer.Dropoff),
		}
	}
	for _, stop := range d.Record.Stops() {
		shown.Stops = append(shown.Stops, client.Stop{TripID: stop.TripID, Type: client.StopType(stop.Type), Point: client.Point(stop.Point)})
	}
	m.showEstimates(&shown, d)
	return shown
}

func showFix(f *positions.Fix) *client.Fix {
	if f == nil {
		return nil
	}
	return &client.Fix{
		Lat: f.Point.Lat, Lng: f.Point.Lng, Time: showTime(f.TimeMs),
		Heading: showReading(f.Heading), SpeedMps: showReading(f.SpeedMps), AccuracyM: showReading(f.AccuracyM),
	}
}

// showReading goes through decimal, so that 12.3 comes back as 12.3 and not as 12.300000190734863.
func showReading(reading float32) *float64 {
	if math.IsNaN(float64(reading)) {
		return nil
	}
	value, _ := strconv.ParseFloat(strconv.FormatFloat(float64(reading), 'g', -1, 32), 64)
	return &value
}

func showTime(unixMs int64) time.Time { return time.UnixMilli(unixMs).UTC() }

func showTrip(t trips.View) client.Trip {
	shown := client.Trip{
		ID: t.ID, Version: t.Version, Kind: client.TripKind(t.Kind), Status: client.TripStatus(t.Status),
		RiderID: t.RiderID, DriverID: client.Optional(t.DriverID),
		Pickup: client.Point(t.Pickup), Dropoff: client.Point(t.Dropoff),
		Seats: t.Seats, Requires: t.Requires, CreatedAt: showTime(t.CreatedAt),
		History: make([]client.Change, len(t.History)),
	}
	shown.Vehicle = (*client.Vehicle)(t.Vehicle)
	if car := t.DriverLocation; car != nil {
		shown.DriverLocation = &client.Fix{Lat: car.Lat, Lng: car.Lng, Time: showTime(car.TimeMs)}
	}
	shown.PickupAt, shown.ReadyAt, shown.DeliverBy = showOptionalTime(t.PickupAt), showOptionalTime(t.ReadyAt), showOptionalTime(t.DeliverBy)
	shown.PickupEta, shown.DropoffEta = showOptionalTime(t.Estimate.PickupAt), showOptionalTime(t.Estimate.DropoffAt)
	shown.Promise = showPromise(t.Trip)
	shown.Fare, shown.Quote = showFare(t.Fare), showQuote(t.Terms)
	shown.Payment, shown.Review = showPayment(t.Trip), showReview(t.Review)
	for i, c := range t.History {
		shown.History[i] = client.Change{
			Status: client.TripStatus(c.Status), Time: showTime(c.At),
			DriverID: c.DriverID, By: client.Party(c.By), Actor: c.Actor, Reason: c.Reason,
		}
	}
	return shown
}
