package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// PlaceQuery looks for a place by its name or, with no Text, for the street at Near.
type PlaceQuery struct {
	Text  string // a street, two streets joined by &, or a fence's name or id
	Near  *Point // nearer places come first
	Layer string // only the fences of this layer
	Limit int    // up to 50; 0 means 10
}

// PlaceKind is what a NamedPlace is.
type PlaceKind string

// The kinds of place.
const (
	PlaceStreet PlaceKind = "street"
	PlaceCorner PlaceKind = "corner"
	PlaceFence  PlaceKind = "fence"
)

// NamedPlace is a point with a name.
type NamedPlace struct {
	Kind  PlaceKind `json:"kind" enum:"street,corner,fence"`
	Name  string    `json:"name"`
	Lat   float64   `json:"lat" doc:"The middle of a street, whatever the house number, or a point inside a fence."`
	Lng   float64   `json:"lng"`
	Near  string    `json:"near,omitempty" doc:"For a street, another that meets it close to the point."`
	Layer string    `json:"layer,omitempty" doc:"A fence's."`
	ID    string    `json:"id,omitempty" doc:"A fence's."`
}

// PlaceList is the answer to a PlaceQuery.
type PlaceList struct {
	Places      []NamedPlace `json:"places" doc:"Best match first."`
	Attribution string       `json:"attribution,omitempty" doc:"The credit that must be shown with street names."`
}

// Places searches the loaded maps and fences.
func (c *Client) Places(ctx context.Context, q PlaceQuery) (PlaceList, error) {
	query := pageQuery("", q.Limit)
	setIfGiven(query, "q", q.Text)
	setIfGiven(query, "layer", q.Layer)
	if q.Near != nil {
		query.Set("near", decimal(q.Near.Lat)+","+decimal(q.Near.Lng))
	}
	return call[PlaceList](ctx, c, request{method: http.MethodGet, path: "/v1/places", query: query})
}

// ArrivalQuery describes a trip that has yet to be booked.
type ArrivalQuery struct {
	Pickup   Point
	Seats    int      // 0 means 1
	Requires []string // tags that the vehicle must have
}

// Arrivals lists the drivers who could take a trip now.
type Arrivals struct {
	Drivers []Arrival `json:"drivers" doc:"Soonest first, and at most 10."`
	Partial bool      `json:"partial" doc:"Some drivers could not be read."`
}

// Arrival is when a driver could be at a pickup.
type Arrival struct {
	DriverID  string   `json:"driver_id"`
	VehicleID Optional `json:"vehicle_id" nullable:"true"`
	EtaS      float64  `json:"eta_s" doc:"Seconds to the pickup, with the stops that come first."`
	DistanceM float64  `json:"distance_m" doc:"By great circle."`
	Busy      bool     `json:"busy" doc:"The driver has another trip."`
}

// Arrivals lists the drivers who could soonest reach the pickup of a ride.
func (c *Client) Arrivals(ctx context.Context, q ArrivalQuery) (Arrivals, error) {
	query := q.Pickup.query()
	if q.Seats != 0 {
		query.Set("seats", strconv.Itoa(q.Seats))
	}
	setIfGiven(query, "requires", strings.Join(q.Requires, ","))
	return call[Arrivals](ctx, c, request{method: http.MethodGet, path: "/v1/arrivals", query: query})
}

// TripArrivals lists the other drivers to whom [Client.Assign] could give a trip.
func (c *Client) TripArrivals(ctx context.Context, tripID string) (Arrivals, error) {
	return call[Arrivals](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/arrivals"})
}

// Risk is why a booking may not be picked up on time.
type Risk string

// The risks.
const (
	RiskNoDriver         Risk = "no_driver"
	RiskLate             Risk = "late"
	RiskDriverSilent     Risk = "driver_silent"
	RiskNamedUnavailable Risk = "named_driver_unavailable"
	RiskNoCarNear        Risk = "no_car_near"
)

// UpcomingTrips lists the advance bookings that no car has reached.
type UpcomingTrips struct {
	Trips   []UpcomingTrip `json:"trips" doc:"Those at risk first, and then by time. Only the 500 soonest are listed."`
	Count   int            `json:"count" doc:"How many there are in all."`
	Missed  []UpcomingTrip `json:"missed" doc:"Up to 500 that have ended unmatched in the last hour, by time. They are not in count."`
	Partial bool           `json:"partial" doc:"Some trips or drivers could not be read."`
}

// UpcomingTrip is an advance booking.
type UpcomingTrip struct {
	ID        string     `json:"id"`
	Status    TripStatus `json:"status"`
	RiderID   string     `json:"rider_id"`
	Name      string     `json:"name,omitempty" doc:"That of the trip's contact."`
	DriverID  Optional   `json:"driver_id" nullable:"true" doc:"Its driver or, until it has one, the driver that it names."`
	PickupAt  time.Time  `json:"pickup_at" doc:"The later of pickup_at and ready_at."`
	PickupEta *time.Time `json:"pickup_eta"`
	Pickup    Point      `json:"pickup"`
	Dropoff   Point      `json:"dropoff"`
	Risk      Risk       `json:"risk,omitempty" enum:"no_driver,late,driver_silent,named_driver_unavailable,no_car_near"`
}

// UpcomingTrips lists the advance bookings, with those at risk first.
func (c *Client) UpcomingTrips(ctx context.Context) (UpcomingTrips, error) {
	return call[UpcomingTrips](ctx, c, request{method: http.MethodGet, path: "/v1/console/upcoming"})
}

// StuckTrips lists the open trips that need someone's attention.
type StuckTrips struct {
	Trips   []StuckTrip `json:"trips" doc:"Longest unchanged first, and at most 200."`
	Partial bool        `json:"partial" doc:"There may be more."`
}

// StuckTrip is an open trip, and what is wrong with it.
type StuckTrip struct {
	ID       string     `json:"id"`
	Status   TripStatus `json:"status"`
	RiderID  string     `json:"rider_id"`
	DriverID Optional   `json:"driver_id" nullable:"true"`
	Since    time.Time  `json:"since" doc:"When its status last changed."`
	Reason   string     `json:"reason" enum:"overdue,no_pickup,no_dropoff,driver_silent"`
}

// StuckTrips lists the open trips that have stopped making progress.
func (c *Client) StuckTrips(ctx context.Context) (StuckTrips, error) {
	return call[StuckTrips](ctx, c, request{method: http.MethodGet, path: "/v1/console/stuck"})
}

// FareSample is a drive to be priced under a tariff that need not be in force.
type FareSample struct {
	Tariff    Tariff    `json:"tariff"`
	DistanceM int64     `json:"distance_m" minimum:"0" maximum:"100000000"`
	DurationS int64     `json:"duration_s" minimum:"0" maximum:"31622400"`
	PickupAt  time.Time `json:"pickup_at,omitzero" doc:"The default is now."`
	Kind      TripKind  `json:"kind,omitempty" enum:"ride,pool,delivery" doc:"The default is ride."`
	Seats     int       `json:"seats,omitempty" minimum:"1" maximum:"100" doc:"The default is 1."`
	Requires  []string  `json:"requires,omitempty" maxItems:"16"`
}

// SampleFare prices a cash trip that touches no zone and has no surge. It changes nothing.
func (c *Client) SampleFare(ctx context.Context, sample FareSample) (Fare, error) {
	return send[Fare](ctx, c, request{method: http.MethodPost, path: "/v1/fares/sample"}, sample)
}

// PeopleFound is the answer to [Client.FindPeople].
type PeopleFound struct {
	People  []PersonFound `json:"people" doc:"Best match first, and at most 30."`
	Partial bool          `json:"partial" doc:"Not everyone could be searched."`
}

// PersonFound is a rider or a driver, with the name and phone of their profile or of an open trip.
type PersonFound struct {
	Role  Party  `json:"role" enum:"rider,driver"`
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Phone string `json:"phone,omitempty"`
}

// FindPeople searches the ids, names and phones of those who have a profile, a position or an open trip.
func (c *Client) FindPeople(ctx context.Context, text string) (PeopleFound, error) {
	return call[PeopleFound](ctx, c, request{method: http.MethodGet, path: "/v1/console/people", query: url.Values{"q": {text}}})
}
