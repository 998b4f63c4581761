package client

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"time"
)

// StreetMap describes a version of a street map.
type StreetMap struct {
	Name         string  `json:"name"`
	Version      uint64  `json:"version" doc:"Higher after each load into this cluster."`
	TimeZone     string  `json:"time_zone" doc:"The IANA zone whose clock its speeds follow."`
	SouthWest    Point   `json:"south_west"`
	NorthEast    Point   `json:"north_east"`
	LengthM      float64 `json:"length_m" doc:"Of the roads that a taxi may use."`
	Junctions    int     `json:"junctions"`
	Restrictions int     `json:"restrictions" doc:"How many turn restrictions it obeys."`
	StreetNames  int     `json:"street_names" doc:"0 for a map that an earlier version loaded."`
	LearntTrips  int64   `json:"learnt_trips" doc:"How many trips its speeds were learnt from."`
	Bytes        int     `json:"bytes" doc:"What it takes on each node's disk."`
	Attribution  string  `json:"attribution" doc:"The credit that must be shown with the map's data."`
}

// StreetMapList is every map, in order of name.
type StreetMapList struct {
	Maps []StreetMap `json:"maps"`
}

// MapOptions are the choices in loading a map.
type MapOptions struct {
	// TimeZone is an IANA name. The default is that of the tariff there, or else UTC.
	TimeZone string
}

// RouteRequest asks for the quickest way by taxi.
type RouteRequest struct {
	From     Point     `json:"from"`
	To       Point     `json:"to"`
	DepartAt time.Time `json:"depart_at,omitzero" doc:"Past or future. The default is now."`
	Heading  *float64  `json:"heading,omitempty" minimum:"0" maximum:"360" doc:"Of a car that is moving at from, in degrees clockwise from north."`
}

// Route is a way along roads, between the places on them that serve its ends.
type Route struct {
	DistanceM   float64   `json:"distance_m"`
	DurationS   float64   `json:"duration_s"`
	Geometry    RouteLine `json:"geometry"`
	Map         string    `json:"map" doc:"The name of the map that it is on."`
	Attribution string    `json:"attribution" doc:"The credit that must be shown with the route."`
}

// RouteLine is a GeoJSON LineString.
type RouteLine struct {
	Type        string       `json:"type" enum:"LineString"`
	Coordinates [][2]float64 `json:"coordinates" doc:"Longitude and latitude of both ends, and of every map node between them."`
}

// MatrixRequest asks for the drive from each of some points to each of some others.
type MatrixRequest struct {
	From     []Point   `json:"from" minItems:"1" maxItems:"1000" doc:"From and to may make at most 10,000 pairs."`
	To       []Point   `json:"to" minItems:"1" maxItems:"1000"`
	DepartAt time.Time `json:"depart_at,omitzero" doc:"Past or future. The default is now."`
}

// Matrix has a row for each origin, and in it a leg for each destination.
type Matrix struct {
	Legs        [][]Leg `json:"legs"`
	Attribution string  `json:"attribution" doc:"The credit that must be shown with the answer."`
}

// Leg is one drive of a Matrix.
type Leg struct {
	DistanceM *float64 `json:"distance_m" doc:"Null if there is no route."`
	DurationS *float64 `json:"duration_s" doc:"Null if there is no route."`
	NoRoute   string   `json:"no_route,omitempty" enum:"far_from_road,no_way" doc:"Why there is none."`
}

// Measurement says how a drive was estimated. It is empty while the cluster has no map.
type Measurement struct {
	MeasuredBy string `json:"measured_by,omitempty" enum:"roads,great_circle" doc:"How the drive was estimated. Left out if the cluster had no map."`
	NoRoute    string `json:"no_route,omitempty" enum:"far_from_road,no_way" doc:"Why it fell back to the great circle."`
}

// LoadMap replaces a map with an OpenStreetMap extract of the given size: PBF, or XML
// that may be compressed. When it returns, every node that is up routes on the new
// map. Only ctx bounds how long that takes. A bad file changes nothing.
func (c *Client) LoadMap(ctx context.Context, name string, file io.ReaderAt, size int64, options MapOptions) (StreetMap, error) {
	query := url.Values{}
	setIfGiven(query, "time_zone", options.TimeZone)
	return sendFile[StreetMap](ctx, c, request{method: http.MethodPut, path: mapPath(name), query: query}, file, size)
}

// Maps lists the street maps.
func (c *Client) Maps(ctx context.Context) (StreetMapList, error) {
	return call[StreetMapList](ctx, c, request{method: http.MethodGet, path: "/v1/roads"})
}

// DeleteMap removes a map, and the speeds that were learnt on it.
func (c *Client) DeleteMap(ctx context.Context, name string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: mapPath(name), idempotencyKey: rand.Text()})
	return err
}

// Route finds the quickest way by taxi. If there is none, the Problem's code says why.
func (c *Client) Route(ctx context.Context, r RouteRequest) (Route, error) {
	return send[Route](ctx, c, request{method: http.MethodPost, path: "/v1/routes"}, r)
}

// Matrix measures the drives between many points.
func (c *Client) Matrix(ctx context.Context, r MatrixRequest) (Matrix, error) {
	return send[Matrix](ctx, c, request{method: http.MethodPost, path: "/v1/routes/matrix"}, r)
}

// TripRoute is the quickest way from a trip's pickup to its drop-off, on the maps now in force.
func (c *Client) TripRoute(ctx context.Context, id string) (Route, error) {
	return call[Route](ctx, c, request{method: http.MethodGet, path: "/v1/trips/" + segment(id) + "/route"})
}

func mapPath(name string) string { return "/v1/roads/" + segment(name) }
