// Package coarse answers a rider's nearby from which cells of a fixed grid hold a car, and
// from nothing else. Rounding an exact answer would not do: which cars it lists, and in
// what order, tells where they are as the rider moves the centre and the radius.
package coarse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	riderLimit   = 5
	riderRadiusM = 3000

	// These are S2 levels. A cell is about 300 m wide, and a tile is 8 by 8 cells.
	cellLevel = 15
	tileLevel = 12
	// tileLife keeps a rider who polls from timing a car across a cell's edge.
	tileLife = 30 * time.Second
	// maxTiles is more than one rider can ask for in a tile's life, at the default rate.
	maxTiles    = 1 << 16
	maxTileCars = 4096
)

// tile is a cached reading of one part of the grid.
type tile struct {
	occupied []s2.CellID
	readAt   time.Time
	partial  bool
}

// Map is a node's available cars as riders see them.
type Map struct{ tiles *lru.Cache[s2.CellID, tile] }

// New makes an empty Map.
func New() Map {
	tiles, _ := lru.New[s2.CellID, tile](maxTiles) // fails only for a size below 1
	return Map{tiles}
}

// Finder is an exact search, such as positions.Tracker.Nearby.
type Finder func(context.Context, positions.Query) (positions.Answer, error)

// Nearby gives one car at the middle of each of the nearest occupied cells. It ignores q.Requires.
func (c Map) Nearby(ctx context.Context, find Finder, q positions.Query, now time.Time) (shown client.Nearby, _ error) {
	radiusM := min(q.RadiusM, riderRadiusM)
	center := s2.PointFromLatLng(s2.LatLngFromDegrees(q.Center.Lat, q.Center.Lng))
	ids := s2.SimpleRegionCovering(s2.CapFromCenterAngle(center, s1.Angle(radiusM/geo.EarthRadiusM)), center, tileLevel)
	tiles := make([]tile, len(ids))
	var reads errgroup.Group // at a border, each is a round trip to another region
	for i, id := range ids {
		var cached bool
		if tiles[i], cached = c.tiles.Get(id); !cached || now.Sub(tiles[i].readAt) >= tileLife {
			reads.Go(func() (err error) {
				tiles[i], err = c.read(ctx, find, id, now)
				return err
			})
		}
	}
	if err := reads.Wait(); err != nil {
		return shown, err
	}
	for _, t := range tiles {
		shown.Partial = shown.Partial || t.partial
		for _, cell := range t.occupied {
			at := pointOf(cell.LatLng())
			if distanceM := geo.DistanceM(q.Center, at); distanceM <= radiusM {
				shown.Drivers = append(shown.Drivers, client.Neighbor{Point: client.Coordinates(at).Point(), DistanceM: distanceM, Time: t.readAt.Truncate(time.Millisecond).UTC()})
			}
		}
	}
	slices.SortStableFunc(shown.Drivers, func(a, b client.Neighbor) int { return cmp.Compare(a.DistanceM, b.DistanceM) })
	shown.Drivers = shown.Drivers[:min(len(shown.Drivers), q.Limit, riderLimit)]
	return shown, nil
}

func (c Map) read(ctx context.Context, find Finder, id s2.CellID, now time.Time) (tile, error) {
	bound := s2.CellFromCellID(id).CapBound()
	answer, err := find(ctx, positions.Query{
		Center: pointOf(s2.LatLngFromPoint(bound.Center())), RadiusM: bound.Radius().Radians() * geo.EarthRadiusM, Limit: maxTileCars,
	})
	if err != nil {
		return tile{}, err
	}
	var cells []s2.CellID
	for _, car := range answer.Drivers {
		if cell := s2.CellIDFromLatLng(s2.LatLngFromDegrees(car.Point.Lat, car.Point.Lng)).Parent(cellLevel); id.Contains(cell) {
			cells = append(cells, cell)
		}
	}
	slices.Sort(cells) // they came in order of exact distance
	t := tile{occupied: slices.Clone(slices.Compact(cells)), readAt: now, partial: answer.Partial}
	c.tiles.Add(id, t)
	return t, nil
}

func pointOf(p s2.LatLng) geo.Point { return geo.Point{Lat: p.Lat.Degrees(), Lng: p.Lng.Degrees()} }
