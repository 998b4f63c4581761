package api

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/airport"
	"github.com/hailring/hailring/internal/service/positions"
)

type driverInput struct {
	ID string `path:"id" doc:"The driver's id."`
}

type updateDriverInput struct {
	ID   string `path:"id" doc:"The driver's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a late copy of this request cannot undo a later one."`
	Body client.DriverUpdate
}

func (s *server) addDriverRoutes() {
	const tag = "Drivers"
	add(s, rest.Route{Pattern: "GET /v1/drivers/{id}", ID: "getDriver", Allow: rest.DeskAndDrivers, Tag: tag,
		Summary: "Read a driver"}, handler.getDriver)
	add(s, rest.Route{Pattern: "PUT /v1/drivers/{id}", ID: "updateDriver", Allow: rest.DeskAndDrivers, Tag: tag,
		Summary: "Start or end a driver's shift, or change vehicle"}, handler.updateDriver)
	// Any status that a GET shows can be sent back.
	schemas := s.OpenAPI().Components.Schemas.Map()
	status := schemas["DriverUpdate"].Properties["status"]
	status.Enum, status.Description = schemas["Driver"].Properties["status"].Enum, "Available or offline. Any other must be the present one, and changes nothing."
	status.PrecomputeMessages()
}

// ownDriver admits staff and the driver who is named, and then checks the id.
func (h handler) ownDriver(id string) error {
	return cmp.Or(h.actAs(auth.Driver, id), problem.First(input.CheckID("id", id)))
}

// residentDriver is ownDriver for a request that the driver's region must serve. A write claims a new driver.
func (h handler) residentDriver(ctx context.Context, id string, write bool) error {
	if err := h.ownDriver(id); err != nil {
		return err
	}
	return h.Regions.CheckDriver(ctx, id, write)
}

func (h handler) getDriver(ctx context.Context, in *driverInput) (*client.Driver, error) {
	if err := cmp.Or(h.residentDriver(ctx, in.ID, false), h.Regions.CheckCurrent()); err != nil {
		return nil, err
	}
	record, err := h.Trips.Driver(ctx, in.ID)
	if err == nil {
		err = h.checkRiding(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	return h.withLocation(ctx, in.ID, record)
}

func (h handler) updateDriver(ctx context.Context, in *updateDriverInput) (*client.Driver, error) {
	if err := h.residentDriver(ctx, in.ID, true); err != nil {
		return nil, err
	}
	if in.Body.VehicleID != "" {
		if p := input.CheckID("vehicle_id", in.Body.VehicleID); p != nil {
			return nil, p
		}
	}
	if status := in.Body.Status; status != client.DriverAvailable && status != client.DriverOffline {
		return h.keepDriver(ctx, in)
	}
	// A region that has yet to learn of a reclaim would acknowledge a change that the merge then drops.
	if err := h.Regions.CheckCurrent(); err != nil {
		return nil, err
	}
	record, err := h.Trips.SetShift(ctx, in.ID, dispatch.DriverStatus(in.Body.Status), in.Body.VehicleID, in.Key)
	if err != nil {
		return nil, err
	}
	return h.withLocation(ctx, in.ID, record)
}

// keepDriver answers a PUT that repeats a status which only dispatch can give.
func (h handler) keepDriver(ctx context.Context, in *updateDriverInput) (*client.Driver, error) {
	record, err := h.Trips.Driver(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	refusal := problem.Invalid("status", "must be one of available, offline, unless the status and vehicle_id are the driver's present ones")
	if record == nil {
		return nil, refusal
	}
	now, err := h.withLocation(ctx, in.ID, record)
	if err == nil && (now.Status != in.Body.Status || in.Body.VehicleID != "" && in.Body.VehicleID != string(now.VehicleID)) {
		return nil, refusal
	}
	return now, err
}

// withLocation shows a durable record, which may be nil, with the driver's live position.
func (h handler) withLocation(ctx context.Context, id string, record *dispatch.Driver) (*client.Driver, error) {
	live, err := h.Tracker.Driver(ctx, id)
	if err != nil {
		return nil, err
	}
	if record == nil && live.Location == nil {
		return nil, fault.New(fault.NotFound, "driver_not_found", "there is no driver %q", id)
	}
	live.Record = record
	return new(h.showQueuedDriver(ctx, live)), nil
}

// showQueuedDriver is showDriver with the driver's place in a queue.
func (h handler) showQueuedDriver(ctx context.Context, d positions.Driver) client.Driver {
	shown := h.showDriver(d)
	if d.Record.Queued().AirportID != "" {
		shown.Queue = showStanding(h.Airports.Standings(ctx, d.Record)[0])
	}
	return shown
}

func (h handler) driverStatus(d positions.Driver) client.DriverStatus {
	status := client.DriverStatus(d.Record.Status())
	// A silent driver gets no offers, so is not available, unless the shift has only just begun.
	if status == client.DriverAvailable && d.Location == nil &&
		(d.Record == nil || time.Since(showTime(d.Record.ChangedAt)).Abs() > settings.Seconds(h.server.Cluster.Settings().PositionTTLS)) {
		status = client.DriverOffline
	}
	// The record may be the newer, as in the reply to the PUT that ends a pause.
	if d.Paused && status == client.DriverAvailable && (d.Record == nil || d.Record.ChangedAt == 0 || d.Record.PausedAt != 0) {
		status = client.DriverPaused
	}
	return status
}

func (h handler) showDriver(d positions.Driver) client.Driver {
	shown := client.Driver{ID: d.ID, Status: h.driverStatus(d), Location: showFix(d.Location)}
	shown.VehicleID = client.Optional(d.Record.VehicleID())
	if shown.Status == client.DriverAvailable && d.MoveTo != nil {
		shown.MoveTo = new(showPoint(*d.MoveTo))
	}
	if offer := d.Record.Offer(); offer != nil {
		shown.Offer = showOffer(offer)
	}
	for _, stop := range d.Record.Stops() {
		shown.Stops = append(shown.Stops, showPlanned(stop, d.Record.Hold(stop.TripID).Told()))
	}
	if d.Record.Hailed() {
		shown.Stops[0].Hailed = true
	}
	h.showEstimates(&shown, d)
	return shown
}

// showEstimates adds times to a driver's offer and stops.
func (h handler) showEstimates(shown *client.Driver, d positions.Driver) {
	if d.Location == nil || shown.Offer == nil && len(shown.Stops) == 0 {
		return
	}
	car := h.Travel.Driver(d, time.Now())
	for i, at := range car.Stops() {
		shown.Stops[i].Eta = showOptionalTime(at)
	}
	if offer := shown.Offer; offer != nil {
		estimate := car.Trip(offer.TripID)
		offer.PickupEta, offer.DropoffEta = showOptionalTime(estimate.PickupAt), showOptionalTime(estimate.DropoffAt)
	}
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

func showStanding(s airport.Standing) *client.QueuePlace {
	if s.AirportID == "" {
		return nil
	}
	return new(client.QueuePlace(s))
}
