package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// Point is a place on Earth, in WGS 84 degrees. Only a trip's pickup, drop-off
// and stops keep an Address and a Note.
type Point struct {
	Lat float64 `json:"lat" minimum:"-90" maximum:"90" example:"40.758"`
	Lng float64 `json:"lng" minimum:"-180" maximum:"180" example:"-73.9855"`

	Address string `json:"address,omitempty" maxLength:"300" doc:"Of a trip's pickup, drop-off or stop. It is shown, and never looked up."`
	Note    string `json:"note,omitempty" maxLength:"500" doc:"For the driver, at a trip's pickup, drop-off or stop."`
}

// Coordinates convert to and from any struct of Lat and Lng.
type Coordinates struct{ Lat, Lng float64 }

// Coordinates leaves out the address and the note.
func (p Point) Coordinates() Coordinates { return Coordinates{p.Lat, p.Lng} }

// Point has no address or note.
func (c Coordinates) Point() Point { return Point{Lat: c.Lat, Lng: c.Lng} }

// Optional is a string that is null in JSON when it is empty.
type Optional string

// MarshalJSON implements [json.Marshaler].
func (o Optional) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// Place says what holds a point, on the map and in the cluster.
type Place struct {
	Geohash   string    `json:"geohash" doc:"12 characters."`
	S2Cell    string    `json:"s2_cell" doc:"The S2 leaf cell's id, in decimal."`
	City      *City     `json:"city"`
	Zones     []Zone    `json:"zones"`
	Shard     string    `json:"shard" doc:"The city's id, or else the 4-character geohash."`
	Partition int       `json:"partition"`
	Replicas  []Replica `json:"replicas" doc:"The nodes that hold the shard, its owner first."`
}

// City is a fence in the cities layer.
type City struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Zone is a fence in any layer but cities.
type Zone struct {
	Layer string `json:"layer"`
	ID    string `json:"id"`
	Name  string `json:"name"`
}

// Replica is one copy of a shard.
type Replica struct {
	Key  string `json:"key" example:"6fet-0" doc:"The shard and the copy's number."`
	Node string `json:"node" doc:"The node's id."`
}

// Locate describes a point.
func (c *Client) Locate(ctx context.Context, p Point) (Place, error) {
	return call[Place](ctx, c, request{method: http.MethodGet, path: "/v1/locate", query: p.query()})
}

func (p Point) query() url.Values {
	return url.Values{"lat": {decimal(p.Lat)}, "lng": {decimal(p.Lng)}}
}

func decimal(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
