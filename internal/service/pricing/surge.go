package pricing

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/dispatch/surge"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	// measuredAhead is how soon a pickup must be to take the measured factor.
	measuredAhead = 15 * time.Minute
	// maxZoneCells bounds the cells of overrides that one map looks at.
	maxZoneCells = 20_000
)

// PutSurge sets an override. The key is as for Put.
func (s *Service) PutSurge(ctx context.Context, key string, o catalog.SurgeOverride) error {
	if err := s.Require(dispatch.Version2, "surge"); err != nil {
		return err
	}
	token := catalog.TokenFor(key, "surge "+string(wire.Marshal(o)))
	o.SetAt = s.Host.Now().UnixMilli()
	_, err := s.Editor.Change(ctx, catalog.Change{Token: token, PutSurge: &o})
	return err
}

// DeleteSurge removes an override. The key is as for Put.
func (s *Service) DeleteSurge(ctx context.Context, key, id string) error {
	if err := s.Require(dispatch.Version2, "surge"); err != nil {
		return err
	}
	_, err := s.Editor.Change(ctx, catalog.Change{Token: catalog.TokenFor(key, "unsurge "+id), DeleteSurge: id})
	return err
}

// Surges lists the overrides, in order of id. Do not change the slice.
func (s *Service) Surges() []catalog.SurgeOverride { return s.Cache.View().Surges }

func (s *Service) surgesAt(ms int64) []catalog.SurgeOverride {
	return slices.DeleteFunc(slices.Clone(s.Surges()), func(o catalog.SurgeOverride) bool { return !o.InForce(ms) })
}

// surgeFor is the factor at a request's pickup.
func (s *Service) surgeFor(r dispatch.Request, tariff *fare.Tariff, now time.Time) fare.Ratio {
	if tariff.Surge == nil {
		return fare.One
	}
	var field surge.Field
	if r.NotBefore() <= now.Add(measuredAhead).UnixMilli() {
		field = s.Gauge.field()
	}
	return s.factor(r.Pickup, *tariff.Surge, field, s.surgesAt(max(now.UnixMilli(), r.NotBefore())))
}

// factor is the lowest of the overrides at a point, or else what is measured.
func (s *Service) factor(p geo.Point, policy fare.SurgePolicy, field surge.Field, overrides []catalog.SurgeOverride) fare.Ratio {
	if len(overrides) > 0 {
		zones, lowest, overridden := s.Zones(p), policy.Max, false
		for _, o := range overrides {
			if slices.Contains(zones, o.Zone) {
				lowest, overridden = min(lowest, o.Factor), true
			}
		}
		if overridden {
			return lowest
		}
	}
	return field.Factor(surge.CellOf(p), policy)
}

// SurgeCell is a cell with a factor above One.
type SurgeCell struct {
	Cell   surge.Cell
	Factor fare.Ratio
}

// SurgeMap lists the cells in a box that have surge now, each with the factor at its centre.
// It is not whole if the overrides cover too many.
func (s *Service) SurgeMap(box surge.Box) (cells []SurgeCell, whole bool) {
	field, overrides := s.Gauge.field(), s.surgesAt(s.Host.Now().UnixMilli())
	factors := map[surge.Cell]fare.Ratio{}
	look := func(p geo.Point) {
		if tariff := s.tariffAt(p); tariff != nil && tariff.Surge != nil {
			if cell, factor := surge.CellOf(p), s.factor(p, *tariff.Surge, field, overrides); factor > fare.One && box.Meets(cell.Box()) {
				factors[cell] = cmp.Or(factors[cell], factor)
			}
		}
	}
	for cell := range field {
		if box.Meets(cell.Box()) {
			look(cell.Box().Center())
		}
	}
	room := maxZoneCells
	for _, o := range overrides {
		zone := s.Fence(o.Zone)
		if zone == nil || o.Factor == fare.One {
			continue
		}
		b := boundsOf(zone)
		if !box.Meets(b) {
			continue
		}
		for cell := range (surge.Box{South: max(b.South, box.South), West: max(b.West, box.West), North: min(b.North, box.North), East: min(b.East, box.East)}).Cells() {
			if room--; room < 0 {
				break
			}
			look(cell.Box().Center())
		}
		look(b.Center()) // a small zone may hold no cell's centre
	}
	for _, cell := range slices.Sorted(maps.Keys(factors)) {
		cells = append(cells, SurgeCell{Cell: cell, Factor: factors[cell]})
	}
	return cells, room >= 0
}

// Fence finds a zone by its LAYER/ID, or gives nil.
func (s *Service) Fence(zone string) *fence.Fence {
	layer, id, _ := strings.Cut(zone, "/")
	return s.Fences.Layer(layer).ByID(id)
}

// SurgeCap is the highest factor that the tariff at a fence's middle allows.
func (s *Service) SurgeCap(f *fence.Fence) fare.Ratio {
	if tariff := s.tariffAt(boundsOf(f).Center()); tariff != nil && tariff.Surge != nil {
		return tariff.Surge.Max
	}
	return fare.One
}

func boundsOf(f *fence.Fence) surge.Box {
	b := surge.Box{South: 90, West: 180, North: -90, East: -180}
	grow := func(p geo.Point, lat, lng float64) {
		b = surge.Box{South: min(b.South, p.Lat-lat), West: min(b.West, p.Lng-lng), North: max(b.North, p.Lat+lat), East: max(b.East, p.Lng+lng)}
	}
	for _, polygon := range f.Polygons {
		for _, p := range polygon[0] {
			grow(p, 0, 0)
		}
	}
	for _, c := range f.Circles {
		degrees := c.RadiusM / geo.EarthRadiusM * 180 / math.Pi
		grow(c.Center, degrees, degrees/math.Cos(c.Center.Lat*math.Pi/180))
	}
	return b
}
