package api

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
)

type trailInput struct {
	ID string `path:"id" doc:"The trip's id."`
}

func (s *server) addTrailRoutes() {
	addMember(s, route{pattern: "GET /v1/trips/{id}/trail", id: "getTrail", allow: parties, tag: "Trips",
		summary: "Read where a trip went, as GeoJSON"}, member.getTrail)
}

func (m member) getTrail(ctx context.Context, in *trailInput) (*reply[client.Trail], error) {
	if err := m.ownTrip(ctx, in.ID); err != nil {
		return nil, err
	}
	trail, err := m.Trips.Trail(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	fixes := trail.Fixes
	if len(fixes) == 1 { // a LineString needs two
		fixes = append(fixes, fixes[0])
	}
	times, coordinates := make([]time.Time, len(fixes)), make([][2]float64, len(fixes))
	for i, f := range fixes {
		times[i], coordinates[i] = time.UnixMilli(f.At).UTC(), [2]float64{f.Point.Lng, f.Point.Lat}
	}
	shown := client.Trail{Type: "Feature", ID: in.ID, Properties: client.TrailProperties{
		Times: times, DistanceM: float64(trail.Reading.DistanceM), DurationS: float64(trail.Reading.DurationS), Flaw: string(trail.Reading.Flaw),
	}}
	if len(fixes) > 0 {
		shown.Geometry = &client.TrailLine{Type: "LineString", Coordinates: coordinates}
	}
	return &reply[client.Trail]{shown}, nil
}
