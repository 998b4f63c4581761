package client

import (
	"context"
	"net/http"
	"time"
)

// Trail is where a trip went with its rider on board, as a GeoJSON Feature.
type Trail struct {
	Type       string          `json:"type" enum:"Feature"`
	ID         string          `json:"id" doc:"The trip's id."`
	Geometry   *TrailLine      `json:"geometry" doc:"Null until there is a point."`
	Properties TrailProperties `json:"properties"`
}

// TrailLine is a GeoJSON LineString.
type TrailLine struct {
	Type        string       `json:"type" enum:"LineString"`
	Coordinates [][2]float64 `json:"coordinates" doc:"Longitude and latitude, in order of time. A lone point comes twice."`
}

// TrailProperties is what a Trail's points measure.
type TrailProperties struct {
	Times     []time.Time `json:"times" doc:"One for each coordinate."`
	DistanceM float64     `json:"distance_m" doc:"Metered, so without the spikes and jitter that the line shows."`
	DurationS float64     `json:"duration_s" doc:"From the trip's start to its end, or to now."`
	Flaw      string      `json:"flaw,omitempty" enum:"too_few_points,trail_incomplete" doc:"Why the trail cannot be billed."`
}

// Trail reads a trip's trail, during the trip or after it.
func (c *Client) Trail(ctx context.Context, tripID string) (Trail, error) {
	return call[Trail](ctx, c, request{method: http.MethodGet, path: tripPath(tripID) + "/trail"})
}
