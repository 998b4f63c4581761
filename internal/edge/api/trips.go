package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
)

const maxWait = 60 * time.Second

type requestTripInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The rider's same key gives the same trip. Without one, a request identical to an open trip is refused."`
	Body client.TripRequest
}

type requestTripOutput struct {
	Status   int
	Location string `header:"Location" doc:"The trip's path."`
	Body     any    // a client.Trip or a pendingTrip, by Status
}

type pendingTrip struct {
	ID string `json:"id"`
}

type tripInput struct {
	ID string `path:"id" doc:"The trip's id."`
}

type getTripInput struct {
	ID           string  `path:"id" doc:"The trip's id."`
	AfterVersion int64   `query:"after_version" minimum:"0" doc:"Wait until the trip's version is above this."`
	WaitS        float64 `query:"wait_s" default:"20" minimum:"0" maximum:"60" doc:"How long to wait before answering with the unchanged trip."`
}

type listTripsInput struct {
	Status   string `query:"status" enum:"scheduled,searching,offered,accepted,arrived,in_progress,completed,cancelled,unmatched"`
	City     string `query:"city"`
	RiderID  string `query:"rider_id"`
	DriverID string `query:"driver_id" doc:"The trip's driver or, until it has one, the driver that it names."`
	Review   string `query:"review" enum:"pending,charged,waived" doc:"Only trips whose fare was held for review, and has this status."`
	From     string `query:"from" doc:"The earliest created_at, or a date in UTC."`
	To       string `query:"to" doc:"The first time or date that is left out."`
	Cursor   string `query:"cursor" doc:"From the previous page."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"500"`
	Scope
}

func (s *server) addTripRoutes() {
	const tag = "Trips"
	addRaw(s, rest.Route{Pattern: "POST /v1/trips", ID: "requestTrip", Allow: rest.Riders, Tag: tag, Status: http.StatusCreated,
		Summary: "Request a trip"}, handler.requestTrip)
	responses := s.OpenAPI().Paths["/v1/trips"].Post.Responses
	responses[strconv.Itoa(http.StatusCreated)].Content = rest.JSONContent[client.Trip](s.Server)
	responses[strconv.Itoa(http.StatusAccepted)] = &huma.Response{
		Description: "The trip is safe, but not yet readable.", Content: rest.JSONContent[pendingTrip](s.Server),
	}

	add(s, rest.Route{Pattern: "GET /v1/trips", ID: "listTrips", Allow: rest.Parties, Tag: tag,
		Class: rest.Always(admission.Query), Summary: "List trips, newest first"}, handler.listTrips)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}", ID: "getTrip", Allow: rest.Parties, Tag: tag, Timeout: maxWait + rest.RequestTimeout,
		Class: rest.PollIfGiven("after_version"), Summary: "Read a trip, or wait for it to change"}, handler.getTrip)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}/explain", ID: "explainTrip", Allow: rest.Desk, Tag: tag,
		Summary: "List the drivers considered, and why each was chosen or passed over"}, handler.explainTrip)
	add(s, rest.Route{Pattern: "GET /v1/trips/{id}/trail", ID: "getTrail", Allow: rest.Parties, Tag: tag,
		Summary: "Read where a trip went, as GeoJSON"}, handler.getTrail)
}

var errNotOwnTrip = problem.Forbidden("the trip is not this token's own")

// ownTrip admits a trip's rider and its present, or last, driver.
func (h handler) ownTrip(ctx context.Context, id string) error {
	return h.checkTrip(ctx, id, false, h.isParty)
}

func (h handler) isParty(t *dispatch.Trip) bool {
	if h.caller.Role == auth.Rider {
		return t.RiderID == h.caller.Subject
	}
	// A heartbeat's reply shows an offer just before the trip does.
	return cmp.Or(t.DriverID, t.Awaits()) == h.caller.Subject || t.Asking(h.caller.Subject)
}

// checkTrip takes orEnded as checkRide does.
func (h handler) checkTrip(ctx context.Context, id string, orEnded bool, admits func(*dispatch.Trip) bool) error {
	if h.caller.Role.Staff() {
		return nil
	}
	t, err := h.Trips.Record(ctx, id)
	if err != nil {
		return err
	}
	if !admits(t) {
		return h.notOwnTrip()
	}
	return h.checkRide(ctx, t, orEnded)
}

func (h handler) requestTrip(ctx context.Context, in *requestTripInput) (*requestTripOutput, error) {
	if err := h.actAs(auth.Rider, in.Body.RiderID); err != nil {
		return nil, err
	}
	r := in.Body
	if err := problem.First(input.CheckPoint("pickup", r.Pickup), input.CheckPoint("dropoff", r.Dropoff), input.CheckTags("requires", r.Requires)); err != nil {
		return nil, err
	}
	if err := h.Regions.CheckBooking(ctx, pointOf(r.Pickup), r.RiderID, in.Key); err != nil {
		return nil, err
	}
	request := dispatch.Request{
		RiderID: r.RiderID, Kind: dispatch.Kind(r.Kind), Pickup: pointOf(r.Pickup), Dropoff: pointOf(r.Dropoff),
		Seats: r.Seats, Requires: r.Requires, PickupAt: input.UnixMs(r.PickupAt), ReadyAt: input.UnixMs(r.ReadyAt), DeliverBy: input.UnixMs(r.DeliverBy),
	}
	if err := cmp.Or(h.addDetails(&request, r), h.choosePayment(&request, r), h.nameDriver(&request, r.DriverID)); err != nil {
		return nil, err
	}
	deal, err := h.dealOf(r.QuoteID, r.AgreedPrice, r.Discount)
	if err = cmp.Or(err, h.Pricing.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	booking, err := h.Trips.RequestUnder(ctx, in.Key, request, deal)
	if err != nil {
		return nil, err
	}
	location := "/v1/trips/" + booking.ID
	if booking.Trip == nil {
		return &requestTripOutput{Status: http.StatusAccepted, Location: location, Body: pendingTrip{ID: booking.ID}}, nil
	}
	return &requestTripOutput{Status: http.StatusCreated, Location: location, Body: h.showOwnTrip(booking.View)}, nil
}

func (h handler) getTrip(ctx context.Context, in *getTripInput) (*client.Trip, error) {
	if err := h.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	if p := input.CheckNumber("wait_s", in.WaitS); p != nil {
		return nil, p
	}
	var wait time.Duration
	if in.AfterVersion > 0 {
		wait = settings.Seconds(in.WaitS)
	}
	ctx, cancel := context.WithTimeout(ctx, wait+rest.RequestTimeout)
	defer cancel()
	return h.tripReply(h.Trips.Wait(ctx, in.ID, in.AfterVersion, wait))
}

func (h handler) listTrips(ctx context.Context, in *listTripsInput) (*client.TripPage, error) {
	if err := h.narrowTrips(in); err != nil {
		return nil, err
	}
	from, badFrom := input.QueryTime("from", in.From)
	to, badTo := input.QueryTime("to", in.To)
	if err := problem.First(badFrom, badTo); err != nil {
		return nil, err
	}
	page, err := h.Trips.List(ctx, trips.Query{
		Status: dispatch.Status(in.Status), City: in.City, RiderID: in.RiderID, DriverID: in.DriverID,
		Review: dispatch.ReviewStatus(in.Review), Period: partition.Period{From: from, To: to}, Cursor: in.Cursor, Limit: in.Limit,
	})
	if err != nil {
		return nil, err
	}
	shown := client.TripPage{Trips: make([]client.Trip, len(page.Trips)), Cursor: client.Optional(page.Cursor)}
	for i, view := range page.Trips {
		shown.Trips[i] = h.showOwnTrip(view)
	}
	if (in.RiderID != "" || in.DriverID != "") && !in.Local && h.Regions.Federated() {
		h.gatherTrips(ctx, in, &shown)
	}
	return &shown, nil
}

// narrowTrips limits a driver's or rider's list to its own trips.
func (h handler) narrowTrips(in *listTripsInput) error {
	if h.caller.Role.Staff() {
		return nil
	}
	id := &in.RiderID
	if h.caller.Role == auth.Driver {
		id = &in.DriverID
	}
	*id = cmp.Or(*id, h.caller.Subject)
	return h.actAs(h.caller.Role, *id)
}

func (h handler) explainTrip(ctx context.Context, in *tripInput) (*client.Explanation, error) {
	candidates, err := h.Trips.Explain(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	var shown client.Explanation
	for _, c := range candidates {
		shown.Candidates = append(shown.Candidates, client.Candidate{
			DriverID: c.DriverID, EtaS: float64(c.EtaMs) / 1000, Outcome: c.Outcome, Measurement: showMeasurement(c.Routing),
		})
	}
	return &shown, nil
}

func (h handler) getTrail(ctx context.Context, in *tripInput) (*client.Trail, error) {
	if err := h.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	return h.readTrail(ctx, in.ID)
}

func (h handler) readTrail(ctx context.Context, id string) (*client.Trail, error) {
	trail, err := h.Trips.Trail(ctx, id)
	if err != nil {
		return nil, err
	}
	fixes := trail.Fixes
	if len(fixes) == 1 { // a LineString needs two
		fixes = append(fixes, fixes[0])
	}
	times, coordinates := make([]time.Time, len(fixes)), make([][2]float64, len(fixes))
	for i, f := range fixes {
		times[i], coordinates[i] = showTime(f.At), [2]float64{f.Point.Lng, f.Point.Lat}
	}
	shown := client.Trail{Type: "Feature", ID: id, Properties: client.TrailProperties{
		Times: times, DistanceM: float64(trail.Reading.DistanceM), DurationS: float64(trail.Reading.DurationS), Flaw: string(trail.Reading.Flaw),
	}}
	if len(fixes) > 0 {
		shown.Geometry = &client.TrailLine{Type: "LineString", Coordinates: coordinates}
	}
	return &shown, nil
}
