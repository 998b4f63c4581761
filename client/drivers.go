package client

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxBatch is the most fixes that [Client.Heartbeats] may carry.
const MaxBatch = 10_000

// DriverStatus is what a driver is doing.
type DriverStatus string

// The statuses of a driver.
const (
	DriverOffline   DriverStatus = "offline"
	DriverAvailable DriverStatus = "available"
	DriverOffered   DriverStatus = "offered"
	DriverOnTrip    DriverStatus = "on_trip"
	// DriverPaused let three offers in a row expire, and gets no more until a
	// newer fix or [Client.UpdateDriver].
	DriverPaused DriverStatus = "paused"
)

// StopType says what happens at a stop.
type StopType string

// The types of stop.
const (
	StopPickup  StopType = "pickup"
	StopDropoff StopType = "dropoff"
	// StopVia is one of a trip's Stops.
	StopVia StopType = "stop"
)

// Fix is a position at a time. Only Lat and Lng are required.
type Fix struct {
	Lat       float64   `json:"lat" minimum:"-90" maximum:"90" example:"40.758"`
	Lng       float64   `json:"lng" minimum:"-180" maximum:"180" example:"-73.9855"`
	Time      time.Time `json:"time,omitzero" doc:"When the fix was taken, by the phone's clock. If absent, now."`
	Heading   *float64  `json:"heading,omitempty" maximum:"360" doc:"Degrees clockwise from north. Negative means unknown."`
	SpeedMps  *float64  `json:"speed_mps,omitempty" maximum:"10000" doc:"Metres a second. Negative means unknown."`
	AccuracyM *float64  `json:"accuracy_m,omitempty" maximum:"40000000" doc:"The radius of uncertainty. Negative means that the fix is invalid."`
}

// Point is where the fix was taken.
func (f Fix) Point() Point { return Point{Lat: f.Lat, Lng: f.Lng} }

// DriverFix is one entry of a batch.
type DriverFix struct {
	DriverID string `json:"driver_id" minLength:"1" maxLength:"128"`
	Fix
}

// Batch is the body of POST /v1/locations.
type Batch struct {
	Locations []DriverFix `json:"locations" maxItems:"10000"`
}

// BatchResult is the outcome of a batch. One bad fix does not affect the others.
type BatchResult struct {
	Accepted int                `json:"accepted"`
	Rejected []Rejection        `json:"rejected" doc:"In order of index."`
	Drivers  []Driver           `json:"drivers" doc:"The batch's drivers that have an offer or a trip, or are paused."`
	Queues   []DriverQueuePlace `json:"queues" doc:"The places of the batch's drivers that wait at an airport."`
	Moves    []Move             `json:"moves" doc:"The move_to of those of the batch's drivers that have one."`
}

// Move is where one of a batch's idle drivers is needed.
type Move struct {
	DriverID string `json:"driver_id"`
	Point
}

// Rejection says why one fix of a batch was not taken. One with the code
// "unavailable" or "region_unreachable" may be sent again.
type Rejection struct {
	Index  int    `json:"index" doc:"The fix's place in the batch, from 0."`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// Driver is all that a driver's app needs to know.
type Driver struct {
	ID        string       `json:"id"`
	Status    DriverStatus `json:"status" enum:"offline,available,offered,on_trip,paused"`
	Location  *Fix         `json:"location" doc:"The newest fix, until it expires."`
	VehicleID Optional     `json:"vehicle_id" nullable:"true"`
	Offer     *Offer       `json:"offer"`
	Stops     []Stop       `json:"stops" doc:"In driving order."`
	MoveTo    *Point       `json:"move_to" doc:"Where an idle driver is needed."`
	Queue     *QueuePlace  `json:"queue" doc:"The driver's place at an airport, up to a second old."`
}

// Offer is a trip that a driver may accept or decline.
type Offer struct {
	ID        string     `json:"id"`
	TripID    string     `json:"trip_id"`
	ExpiresAt time.Time  `json:"expires_at"`
	Pickup    Point      `json:"pickup"`
	Dropoff   Point      `json:"dropoff"`
	Stops     []TripStop `json:"stops,omitempty" doc:"Between the pickup and the drop-off."`
	Note      string     `json:"note,omitempty" doc:"The trip's."`
	// The estimates are nil while the driver's position is unknown.
	PickupEta  *time.Time `json:"pickup_eta"`
	DropoffEta *time.Time `json:"dropoff_eta"`
}

// Stop is a place that a driver has yet to reach.
type Stop struct {
	TripID string   `json:"trip_id"`
	Type   StopType `json:"type" enum:"pickup,stop,dropoff"`
	StopID int      `json:"stop_id,omitzero" doc:"For the type stop."`
	Point
	TripNote    string     `json:"trip_note,omitempty"`
	Contact     *Contact   `json:"contact,omitempty" doc:"The stop's own, or else the trip's."`
	PINRequired bool       `json:"pin_required,omitzero"`
	Eta         *time.Time `json:"eta" doc:"Null while the driver's position is unknown."`
	Hailed      bool       `json:"hailed,omitzero" doc:"The drop-off of a street hail is unknown: lat and lng are the pickup's, and eta is null."`
}

// DriverUpdate starts or ends a driver's shift.
type DriverUpdate struct {
	Status    DriverStatus `json:"status" enum:"available,offline"`
	VehicleID string       `json:"vehicle_id,omitempty" minLength:"1" doc:"The vehicle to go on shift in. If absent, the driver keeps the present one. Going offline frees it."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// NearbyQuery asks for the available drivers round a point.
type NearbyQuery struct {
	Center   Point
	RadiusM  float64  // up to 50,000; 0 means 3,000
	Limit    int      // up to 1,000; 0 means 10
	Requires []string // tags that the vehicle must have; not for a rider
}

// Nearby is the answer to a NearbyQuery.
type Nearby struct {
	Drivers            []Neighbor `json:"drivers" doc:"Nearest first."`
	Partial            bool       `json:"partial" doc:"Whether a part of the area could not be read."`
	UnreachableRegions []string   `json:"unreachable_regions,omitempty" doc:"The regions whose drivers are missing."`
}

// Neighbor is an available driver near a point.
type Neighbor struct {
	ID string `json:"id,omitempty" doc:"Left out for a rider."`
	Point
	DistanceM float64   `json:"distance_m"`
	Time      time.Time `json:"time" doc:"When the fix was taken. For a rider, when the node looked."`
}

// Heartbeat reports a driver's position. The reply carries the driver's offer
// and stops. An unknown driver's first heartbeat makes it available.
func (c *Client) Heartbeat(ctx context.Context, driverID string, fix Fix) (Driver, error) {
	return send[Driver](ctx, c, request{method: http.MethodPost, path: driverPath(driverID) + "/location", heartbeatOf: driverID}, fix)
}

// Heartbeats reports up to [MaxBatch] positions at once.
func (c *Client) Heartbeats(ctx context.Context, fixes []DriverFix) (BatchResult, error) {
	if fixes == nil {
		fixes = []DriverFix{}
	}
	return send[BatchResult](ctx, c, request{method: http.MethodPost, path: "/v1/locations"}, Batch{Locations: fixes})
}

// Driver reads a driver.
func (c *Client) Driver(ctx context.Context, id string) (Driver, error) {
	return call[Driver](ctx, c, request{method: http.MethodGet, path: driverPath(id)})
}

// UpdateDriver puts a driver on or off shift.
func (c *Client) UpdateDriver(ctx context.Context, id string, update DriverUpdate) (Driver, error) {
	return sendOnce[Driver](ctx, c, http.MethodPut, driverPath(id), update.IdempotencyKey, update)
}

// Nearby finds the nearest available drivers.
func (c *Client) Nearby(ctx context.Context, q NearbyQuery) (Nearby, error) {
	query := q.Center.query()
	if q.RadiusM != 0 {
		query.Set("radius_m", decimal(q.RadiusM))
	}
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	if len(q.Requires) > 0 {
		query.Set("requires", strings.Join(q.Requires, ","))
	}
	return call[Nearby](ctx, c, request{method: http.MethodGet, path: "/v1/nearby", query: query})
}

func driverPath(id string) string { return "/v1/drivers/" + segment(id) }
